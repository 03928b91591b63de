"""What `explore` and `load` return."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.report.model import Finding, Report, Unchecked

if TYPE_CHECKING:
    import pandas as pd

# The views are imported on use: the worker imports this package where pandas and the widget
# libraries may not be installed.


class Exploration:
    """A report, which a notebook shows as the explorer and a terminal as text."""

    def __init__(
        self,
        report: Report,
        choices: Sequence[str] = (),
        rerun: Callable[[str], Report] | None = None,
    ) -> None:
        self.report = report
        self._choices = list(choices)
        self._rerun = rerun

    @property
    def ok(self) -> bool:
        """True when there is no finding. `unchecked` says what that does not cover."""
        return not self.report.findings

    @property
    def findings(self) -> list[Finding]:
        """The root causes, in graph order."""
        return list(self.report.findings)

    @property
    def unchecked(self) -> list[Unchecked]:
        """What was not checked, and why."""
        return list(self.report.unchecked)

    @property
    def ops(self) -> "pd.DataFrame":
        """A row for each indexing op."""
        from explorer.views import table

        return table.ops(self.report)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.irx`, `.html`, `.svg` or `.md` file, by suffix."""
        from explorer.views import save

        save.save(self.report, Path(path).expanduser())

    def __repr__(self) -> str:
        from explorer.views import text

        return text.render(self.report)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        from explorer.views import svg, widget

        static = {"image/svg+xml": svg.render(self.report), "text/plain": repr(self)}
        return widget.mimebundle(self.report, self._choices, self._rerun) | static
