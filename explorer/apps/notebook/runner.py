"""The kernel's end of the Run tab. `extension/src/run/runs.ts` is the browser's end."""

import functools
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from explorer.apps.notebook.channel import Handler, Message, Progress
from explorer.errors import ExplorerError
from explorer.report import irx
from explorer.report.run import RunRecord

if TYPE_CHECKING:
    from explorer.tools.live import LiveProgram

_INTERVAL = 0.2  # seconds between two counts of one step


class Runner:
    """One view's runs. `show` is given the record of each that ends."""

    def __init__(self, program: "LiveProgram | None", show: Callable[[RunRecord], None]) -> None:
        self._given, self._show = program, show
        self._tickets: set[threading.Event] = set()

    def targets(self, _request: Message, _progress: Progress) -> Any:
        return irx.encode(self._program.targets())

    def accept_run(self) -> Handler:
        """From now on `cancel` reaches this run, however late its thread starts."""
        ticket = threading.Event()
        self._tickets.add(ticket)
        return functools.partial(self._run, ticket)

    def cancel(self, _request: Message, _progress: Progress) -> None:
        """A run that a cell or another view started goes on."""
        for ticket in list(self._tickets):
            self._program.cancel(ticket)

    def _run(self, ticket: threading.Event, request: Message, progress: Progress) -> str:
        try:
            lowerings = request.get("lowerings")
            if lowerings not in self._program.choices:
                raise ExplorerError(f"This view has no lowerings named {lowerings!r}.")
            run = self._program.run(
                request.get("node"),
                request.get("target", "auto"),
                arch=request.get("arch"),
                remote=request.get("remote"),
                lowerings=lowerings,
                progress=sparing(progress),
                ticket=ticket,
            )
        except ExplorerError:
            if ticket.is_set():
                return "cancelled"
            raise
        finally:
            self._tickets.discard(ticket)
        self._show(run.record)
        return "finished"

    @property
    def _program(self) -> "LiveProgram":
        if self._given is None:
            raise ExplorerError("This view has no program to run.")
        return self._given


def sparing(progress: Progress) -> Callable[..., None]:
    """A large model counts thousands of ops, and each message costs the browser a redraw."""
    last_label, last_time = "", 0.0

    def step(label: str, done: int = 0, total: int = 0) -> None:
        nonlocal last_label, last_time
        if label != last_label or (total and time.monotonic() - last_time > _INTERVAL):
            last_label, last_time = label, time.monotonic()
            progress(f"{label} {done:,}/{total:,}" if total else f"{label}…")

    return step
