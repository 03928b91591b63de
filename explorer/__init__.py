"""See where a converter's IR parts ways with the PyTorch graph it came from."""

__version__ = "0.1.0"

from explorer.api import explain, explore, load
from explorer.asserting import assert_converts
from explorer.comparison import Comparison, compare
from explorer.conversion import convert_map, to_relax
from explorer.errors import ExplorerError
from explorer.explanation import Explanation
from explorer.exploration import Exploration
from explorer.report.model import Finding
from explorer.surveying.run import survey
from explorer.workbench.playground import playground

__all__ = [
    "Comparison",
    "Explanation",
    "Exploration",
    "ExplorerError",
    "Finding",
    "assert_converts",
    "compare",
    "convert_map",
    "explain",
    "explore",
    "load",
    "playground",
    "survey",
    "to_relax",
]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext explorer` adds the `%%explore` cell magic."""
    from explorer.scripts import magic

    magic.register(shell)
