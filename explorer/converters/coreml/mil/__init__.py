"""Evaluates MIL by the documented meaning of its ops, on PyTorch's kernels."""
