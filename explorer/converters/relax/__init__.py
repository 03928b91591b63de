"""TVM's Relax importer for `torch.export` graphs."""
