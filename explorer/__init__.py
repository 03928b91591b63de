"""See where a converter's IR parts ways with the PyTorch graph it came from."""

__version__ = "0.1.0"

from explorer.api import explore, load
from explorer.errors import ExplorerError
from explorer.exploration import Exploration
from explorer.report.model import Finding

__all__ = ["Exploration", "ExplorerError", "Finding", "explore", "load"]
