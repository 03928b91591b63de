"""PyTorch's indexing rules. Shapes and origins are derived here; no tensor is indexed for them."""
