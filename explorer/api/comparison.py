"""`compare`, and what it returns."""

import os
from typing import TYPE_CHECKING, Any

from explorer.api.explanation import Explanation
from explorer.api.exploration import Exploration
from explorer.errors import ExplorerError
from explorer.report.changes import Changes
from explorer.report.model import Report
from explorer.tools.comparing.rows import changes

if TYPE_CHECKING:
    import pandas as pd


class Comparison:
    """Two reports op against op, which a notebook shows as a view and a terminal as text."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes

    @property
    def ops(self) -> "pd.DataFrame":
        """A row for each op that indexes or has a finding on either side."""
        from explorer.render.comparison import table

        return table.ops(self._changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.irx`, `.html`, `.svg` or `.md` file, by suffix."""
        from explorer.render import save

        save.save(self._changes, path)

    def __repr__(self) -> str:
        from explorer.render.comparison import text

        return text.render(self._changes)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        from explorer.render import outputs
        from explorer.render.comparison import svg

        static = {"image/svg+xml": svg.render(self._changes), "text/plain": repr(self)}
        return outputs.finished_bundle(self._changes) | static


def compare(a: Exploration, b: Exploration) -> Comparison:
    """Set two reports of one program side by side, and say what changed from `a` to `b`.

    Args:
        a: What `explore` or `load` returned.
        b: The same program under other lowerings, another converter or other versions.

    Raises:
        ExplorerError: An argument is no report, or the reports are of different programs.
    """
    return Comparison(changes(_report("a", a), _report("b", b)))


def _report(name: str, given: object) -> Report:
    match given:
        case Exploration():
            return given.report
        case Report():
            return given
        case str() | os.PathLike():
            what = f"a path. Open it first: explorer.load({str(given)!r})"
        case Explanation():
            what = "a lesson, which has no ops to compare"
        case Comparison():
            what = "a comparison already"
        case _:
            what = f"of type {type(given).__name__}"
    raise ExplorerError(
        f"compare takes two reports, as explore and load return them, but {name} is {what}."
    )
