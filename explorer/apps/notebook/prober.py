"""Probes a live view's program in the background, once the view asks."""

import threading
from typing import TYPE_CHECKING, Any

from explorer.apps.notebook.channel import Message, Progress
from explorer.errors import ExplorerError
from explorer.report import irx

if TYPE_CHECKING:
    from explorer.diagnose.examine import Examination

_one_by_one = threading.Lock()  # taking turns, each would lose its conversion to the other


class Prober:
    def __init__(self, program: "Examination | None") -> None:
        self._program = program
        self._stopped = threading.Event()

    def stop(self) -> None:
        """After the call in progress, which spares the worker."""
        self._stopped.set()

    def probe(self, request: Message, _progress: Progress) -> dict[str, Any] | None:
        from explorer.diagnose.task import Task  # these load torch
        from explorer.tools.probing.run import probe

        program = self._program
        if program is None or request.get("lowerings") != program.recipe.lowerings.info.name:
            return None
        with _one_by_one:
            if program.report.probed is None and program.report.check != "shapes":
                task = Task()
                task.cancelled = self._stopped
                try:
                    probe(program, task, unasked=True)
                except ExplorerError:  # such as for a program that has changed since
                    return None
        return {name: irx.encode(getattr(program.report, name)) for name in irx.OF_PROBE}
