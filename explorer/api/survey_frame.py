"""What `survey` returns. It is apart from that function, since it needs pandas."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from explorer.api.exploration import Exploration
from explorer.errors import ExplorerError
from explorer.render import outputs, save
from explorer.render.survey import svg, table, text
from explorer.report import irx
from explorer.report.scoreboard import UNREPORTED, Scoreboard

if TYPE_CHECKING:
    from explorer.diagnose.examine import Examination


class Survey(pd.DataFrame):
    """A DataFrame of programs by converters, which a notebook shows as a matrix of reports.

    Whatever pandas derives from it is a plain DataFrame.
    """

    _metadata = ["_scoreboard"]  # noqa: RUF012 - pandas declares it so
    _scoreboard: Scoreboard
    _live: Mapping[tuple[str, str], "Examination"] = {}  # left out of a pickle

    @classmethod
    def _of(
        cls, board: Scoreboard, live: Mapping[tuple[str, str], "Examination"] | None = None
    ) -> "Survey":
        survey = cls(table.frame(board))
        survey._scoreboard, survey._live = board, live or {}
        return survey

    def report(self, program: str, converter: str | None = None) -> Exploration:
        """A cell's report, as `explore` returns it. With one column, `converter` may be left out.

        Raises:
            ExplorerError: There is no such cell, or it has no report.
        """
        board = self._scoreboard
        labels = [column.label for column in board.columns]
        entry = next((each for each in board.programs if each.name == program), None)
        if entry is None:
            raise ExplorerError(f"The survey has no program {program!r}. Its index lists them.")
        if converter is None and len(labels) == 1:
            converter = labels[0]
        if converter is None or converter not in labels:
            known = ", ".join(map(repr, labels))
            raise ExplorerError(f"The survey has no column {converter!r}. Choose from: {known}.")
        place = labels.index(converter)
        if (cell := entry.cells[place]).state in UNREPORTED:
            raise ExplorerError(f"{program} has no report under {converter}. {cell.message}")
        return Exploration(self._live.get((program, converter)) or irx.unpack(entry, place))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.irx`, `.html`, `.svg`, `.md` or `.csv` file, by suffix."""
        save.save(self._scoreboard, path)

    def __repr__(self) -> str:
        return text.render(self._scoreboard) if self._is_unchanged() else super().__repr__()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any] | None:
        if not self._is_unchanged():
            return None
        static = {"image/svg+xml": svg.render(self._scoreboard), "text/plain": repr(self)}
        return outputs.survey_bundle(self._scoreboard) | static

    def _repr_html_(self) -> str | None:
        # A host would prefer it to the picture, and pandas leaves out the middle rows.
        return None if self._is_unchanged() else pd.DataFrame(self)._repr_html_()  # type: ignore[operator]

    def _is_unchanged(self) -> bool:
        """After an edit in place, the matrix would no longer show what the frame holds."""
        return hasattr(self, "_scoreboard") and table.frame(self._scoreboard).equals(self)
