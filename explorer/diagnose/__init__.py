"""Compares a conversion with PyTorch, and separates root causes from what follows from them."""
