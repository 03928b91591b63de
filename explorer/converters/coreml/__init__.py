"""Core ML: TorchScript or `torch.export`, then MIL."""
