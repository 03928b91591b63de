"""See where a converter's IR parts ways with the PyTorch graph it came from."""

from explorer.errors import ExplorerError

__version__ = "0.1.0"
__all__ = ["ExplorerError"]
