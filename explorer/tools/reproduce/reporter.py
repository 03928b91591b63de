"""One report's reductions and reproducers, each of which is worked out once."""

import dataclasses
import numbers
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from explorer.converters import lowerings as choice
from explorer.errors import ExplorerError
from explorer.indexing.rules.story import count
from explorer.report import repeats
from explorer.report.model import Finding, Report
from explorer.tools.reproduce import script, trial
from explorer.tools.reproduce.fault import Fault
from explorer.tools.reproduce.search import Reduction, Search, count_ops

if TYPE_CHECKING:
    from explorer.tools.live import LiveProgram, Progress

SECONDS = 60.0

_MOST_SCRIPTS = 3  # in one bug report


@dataclass(frozen=True)
class Reproducer:
    report: Report  # of the smallest program
    finding: Finding  # in that report
    script: str
    failure: str | None  # how the script ended; None if this machine cannot run it


@dataclass(frozen=True)
class Request:
    finding: Finding
    progress: "Progress"
    seconds: float = SECONDS
    ticket: threading.Event = dataclasses.field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        if not isinstance(self.seconds, numbers.Real) or not self.seconds > 0:
            raise ExplorerError(f"seconds must be a positive number, not {self.seconds!r}.")


class Reporter:
    def __init__(self) -> None:
        self._reductions: dict[tuple[str, str | None], Reduction] = {}
        self._unfinished: dict[tuple[str, str | None], Search] = {}
        self._failures: dict[str, str | None] = {}

    def reduce(self, live: "LiveProgram", request: Request, *, again: bool = True) -> Reduction:
        """With `again`, one that was cut short is not good enough."""
        key = _key(request.finding)
        known = self._reductions.get(key)
        if known and not (known.shortfall and (again or not known.sketch)):
            return known
        search = self._unfinished.pop(key, None) or Search(live, request.finding)
        found = search.run(request.seconds, request.progress, request.ticket)
        if found.shortfall:
            self._unfinished[key] = search
        small = found.live.with_note(_account(live.report, found))
        found = self._reductions[key] = dataclasses.replace(found, live=small)
        if found.sketch:
            small.reporter._reductions[_key(found.finding)] = found
        return found

    def reproducer(self, live: "LiveProgram", request: Request, *, redact: bool) -> Reproducer:
        # The search's time limit spends its ticket, so it gets one of its own.
        searching = dataclasses.replace(request, ticket=threading.Event())
        found = self.reduce(live, searching, again=False)
        if found.sketch is None:
            raise ExplorerError(f"There is no reproducer for this finding: {found.shortfall}.")
        if redact and any(operand.private for operand in found.sketch.operands.values()):
            why = found.shortfall or "the fault does not show on made-up elements"
            raise ExplorerError(
                f"The reproducer would hold numbers from the model's weights: {why}. "
                "Pass redact=False to allow that."
            )
        sketch, small, finding = found.sketch, *_under_stock(found, request.ticket)
        trial.require_reachable(finding, small.report)
        lowerings = small.settings.lowerings
        used = _functions(lowerings, small.report) if lowerings.info.name != "stock" else {}
        written = script.write(sketch, small.report, finding, used, redact=redact)
        if written.needs_macos and sys.platform != "darwin":
            return Reproducer(small.report, finding, written.text, None)
        if written.text not in self._failures:
            request.progress("Running the reproducer", 0, 0)
            ending = trial.failure_of(
                written.text, small.python, small.settings.timeout, request.ticket
            )
            if ending is not None:
                trial.require_same_reason(finding, ending)
            self._failures[written.text] = ending
        if (failure := self._failures[written.text]) is None:
            raise ExplorerError(
                "The smallest program passes when it is converted and run as a whole, so a script "
                "would show nothing: the fault is only in the IR. reduce() gives that program."
            )
        return Reproducer(small.report, finding, written.text, failure)

    def for_each_fault(
        self, live: "LiveProgram", progress: "Progress", *, redact: bool
    ) -> dict[int, Reproducer | str]:
        """For `views.issue`. Findings that are one fault share the first one's script."""
        firsts: dict[Fault, int] = {}
        shown = {id(group[0]) for group in repeats.grouped(live.report.findings)}
        for place, finding in enumerate(live.report.findings):
            if id(finding) in shown:
                firsts.setdefault(Fault.of(finding, live.report), place)
        found: dict[int, Reproducer | str] = {}
        for place in [*firsts.values()][:_MOST_SCRIPTS]:
            request = Request(live.report.findings[place], progress)
            try:
                found[place] = self.reproducer(live, request, redact=redact)
            except ExplorerError as error:
                found[place] = str(error)
        return found


def _key(finding: Finding) -> tuple[str, str | None]:
    return finding.message, finding.node


def _under_stock(found: Reduction, ticket: threading.Event) -> tuple["LiveProgram", Finding]:
    """If the converter's own lowerings have the fault, a script has no need of the others."""
    if found.live.settings.lowerings.info.name != "stock":
        fault = Fault.of(found.finding, found.live.report)
        program = found.live.captured.program
        stock = found.live.on_program(program, ticket, lowerings=choice.NAMED["stock"])
        findings = stock.report.findings
        if findings and all(fault.covers(Fault.of(each, stock.report)) for each in findings):
            return stock, findings[0]
    return found.live, found.finding


def _functions(lowerings: choice.Lowerings, report: Report) -> dict[str, Callable[..., Any]]:
    present = {node.op.removeprefix("aten.") for node in report.nodes}
    functions = lowerings.given or lowerings.load()
    return {key: function for key, function in functions.items() if key in present}


def _account(before: Report, found: Reduction) -> str:
    if found.sketch is None:
        return f"This is the program as it was, and not a smaller one: {found.shortfall}."
    was, now = count_ops(before), count_ops(found.live.report)
    account = f"Reduced from {count(was, 'op')} to {now} in {count(found.checks, 'check')}."
    return account + (f" A smaller one may exist: {found.shortfall}." if found.shortfall else "")
