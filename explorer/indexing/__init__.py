"""PyTorch's indexing rules, and the lessons and causes that are built on them."""
