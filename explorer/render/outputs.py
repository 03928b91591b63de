"""A notebook output: JSON that outlives the kernel, and a widget while there is one."""

import dataclasses
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from explorer.render import assets
from explorer.report import irx
from explorer.report.changes import Changes
from explorer.report.lesson import Lesson
from explorer.report.model import Report
from explorer.report.scoreboard import Scoreboard

if TYPE_CHECKING:
    from explorer.tools.live import LiveProgram

REPORT_MIME = "application/vnd.ir-explorer.report+json"
WIDGET_MIME = "application/vnd.jupyter.widget-view+json"

SURVEY_BYTES = 2_000_000  # of packed reports in one output


def mimebundle(
    report: Report,
    choices: list[str],
    rerun: Callable[[str], Report] | None,
    program: "LiveProgram | None" = None,
) -> dict[str, Any]:
    """The interactive entries of a report's display data.

    The view's picker offers the lowerings named in `choices` and calls `rerun` with one of them.
    Its Run tab runs `program`.
    """
    return _bundle(irx.to_json(report), choices, rerun, program)


def finished_bundle(document: Lesson | Changes) -> dict[str, Any]:
    """The same for what asks nothing of the kernel. Its widget serves hosts with no extension."""
    return _bundle(irx.to_json(document), [], None, None)


def survey_bundle(board: Scoreboard) -> dict[str, Any]:
    """The output keeps the reports that fit. Its widget holds none, and asks for each row's."""
    bundle: dict[str, Any] = {REPORT_MIME: irx.to_json(_within(board, SURVEY_BYTES))}
    if in_kernel() and assets.built():
        from explorer.apps.notebook.widgets import SurveyWidget

        bundle |= _showing(SurveyWidget(irx.to_json(_within(board, 0)), board).model_id)
    return bundle


def _within(board: Scoreboard, room: int) -> Scoreboard:
    """With the reports of as many rows as fit, the smallest first."""
    entries = list(board.programs)
    for place, entry in sorted(enumerate(entries), key=lambda each: len(each[1].reports or "")):
        room -= len(entry.reports or "")
        if room < 0:
            entries[place] = dataclasses.replace(entry, reports=None)
    return dataclasses.replace(board, programs=entries)


def _showing(model_id: str) -> dict[str, Any]:
    return {WIDGET_MIME: {"version_major": 2, "version_minor": 1, "model_id": model_id}}


def _bundle(
    data: dict[str, Any],
    choices: list[str],
    rerun: Callable[[str], Report] | None,
    program: "LiveProgram | None",
) -> dict[str, Any]:
    bundle: dict[str, Any] = {REPORT_MIME: irx.for_notebook(data)}
    if in_kernel() and assets.built():
        # Imported late: a script or a terminal should not pay for ipywidgets.
        from explorer.apps.notebook.widgets import ReportWidget

        bundle |= _showing(ReportWidget(data, choices, rerun, program).model_id)
    return bundle


def in_kernel() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None
