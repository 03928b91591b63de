"""The kernel's end of the Reproduce tab. `extension/src/reproduce/` is the browser's end."""

import dataclasses
import functools
import shlex
import threading
from typing import TYPE_CHECKING, Any

from explorer.apps.notebook.channel import Handler, Message, Progress
from explorer.apps.notebook.runner import sparing
from explorer.errors import ExplorerError
from explorer.render import issue
from explorer.report import privacy

if TYPE_CHECKING:
    from explorer.tools.live import LiveProgram


class Shrinker:
    def __init__(self, program: "LiveProgram | None") -> None:
        self._program = program
        self._others: dict[str, LiveProgram] = {}  # by the lowerings that the view has shown
        self._tickets: dict[str, threading.Event] = {}  # by the finding

    def accept(self, request: Message) -> Handler:
        """From now on `stop` reaches this request, however late its thread starts."""
        ticket = self._tickets[_subject(request)] = threading.Event()
        return functools.partial(self._reproduce, ticket)

    def stop(self, request: Message, _progress: Progress) -> None:
        """The search ends with its best so far. A second one ends the script's trial."""
        if ticket := self._tickets.get(_subject(request)):
            ticket.set()
            for program in list(self._others.values()):
                program.cancel(ticket)

    def _reproduce(self, ticket: threading.Event, request: Message, progress: Progress) -> Any:
        from explorer.tools.reproduce.reporter import Request  # which loads torch

        try:
            live = self._with(request.get("lowerings"))
            wanted = request.get("node"), request.get("kind")
            finding = next((f for f in live.report.findings if (f.node, f.kind) == wanted), None)
            if finding is None:
                raise ExplorerError("The kernel's report has no such finding. Run the cell again.")
            asked = Request(finding, sparing(progress), ticket=ticket)
            small = live.reporter.reduce(live, asked)
            if small.sketch is None:
                raise ExplorerError(f"It was not shrunk: {small.shortfall}.")
            asked = dataclasses.replace(asked, ticket=threading.Event())
            self._tickets[_subject(request)] = asked.ticket
            written = live.reporter.reproducer(live, asked, redact=True)
        finally:
            self._tickets.pop(_subject(request), None)
        alone = dataclasses.replace(live.report, findings=[finding])
        return {
            "account": small.live.report.notes[0],
            "isSmallest": small.shortfall is None,
            "script": written.script,
            "cell": _cell(written.script, live.python),
            "failure": written.failure and privacy.without_paths(written.failure),
            "issue": issue.render(alone, {0: written}),
        }

    def _with(self, lowerings: Any) -> "LiveProgram":
        own = self._program
        if own is None or lowerings not in own.choices:
            raise ExplorerError(f"This view has no program with lowerings named {lowerings!r}.")
        if lowerings not in self._others:
            self._others[lowerings] = own.through(own.report.converter.name, own.python, lowerings)
        return self._others[lowerings]


def _subject(request: Message) -> str:
    return repr([request.get(part) for part in ("node", "kind", "lowerings")])


def _cell(script: str, python: str | None) -> str:
    """In a process of its own: it would replace the notebook's `model`, and it may crash."""
    interpreter = shlex.quote(python) if python else "\"{__import__('sys').executable}\""
    return f"%%script --no-raise-error {interpreter}\n{script}"
