"""Spreads the loops of kernels over a CPU's cores or a GPU's threads."""
