"""A notebook output: JSON that outlives the kernel, and a widget while there is one."""

import dataclasses
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from explorer.render import assets, hosts
from explorer.report import irx
from explorer.report.changes import Changes
from explorer.report.lesson import Lesson
from explorer.report.model import Report
from explorer.report.scoreboard import Scoreboard

if TYPE_CHECKING:
    from explorer.diagnose.examine import Examination

REPORT_MIME = "application/vnd.ir-explorer.report+json"
WIDGET_MIME = "application/vnd.jupyter.widget-view+json"

SURVEY_BYTES = 2_000_000  # of packed reports in one output


def mimebundle(
    report: Report,
    choices: list[str],
    rerun: Callable[[str], Report] | None,
    program: "Examination | None" = None,
) -> dict[str, Any]:
    """The interactive entries of a report's display data.

    The view's picker offers the lowerings named in `choices` and calls `rerun` with one of them.
    Its Run tab runs `program`.
    """
    data = irx.to_json(report)
    return {REPORT_MIME: irx.for_notebook(data)} | _live(data, choices, rerun, program)


def finished_bundle(document: Lesson | Changes) -> dict[str, Any]:
    """The same for what asks nothing of the kernel. Its widget serves hosts with no extension."""
    data = irx.to_json(document)
    return {REPORT_MIME: irx.for_notebook(data)} | _live(data, [], None, None)


def survey_bundle(board: Scoreboard) -> dict[str, Any]:
    """The output keeps the reports that fit. Its widget holds none, and asks for each row's."""
    bundle: dict[str, Any] = {REPORT_MIME: irx.to_json(_within(board, SURVEY_BYTES))}
    return bundle | _live(irx.to_json(_within(board, 0)), board)


def _within(board: Scoreboard, room: int) -> Scoreboard:
    """With the reports of as many rows as fit, the smallest first."""
    entries = list(board.programs)
    for place, entry in sorted(enumerate(entries), key=lambda each: len(each[1].reports or "")):
        room -= len(entry.reports or "")
        if room < 0:
            entries[place] = dataclasses.replace(entry, reports=None)
    return dataclasses.replace(board, programs=entries)


def _live(data: dict[str, Any], *behind: Any) -> dict[str, Any]:
    if not (in_kernel() and assets.built() and hosts.make_widget):
        return {}
    model_id = hosts.make_widget(data, *behind)
    return {WIDGET_MIME: {"version_major": 2, "version_minor": 1, "model_id": model_id}}


def in_kernel() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None
