"""Shows the progress of a call, in a notebook or a terminal."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from explorer.worker import interrupts

if TYPE_CHECKING:
    from explorer.diagnose.task import Task


@contextlib.contextmanager
def showing() -> Iterator["Task"]:
    with interrupts.deferred():  # these load torch
        from explorer.diagnose.task import Task
        from explorer.render.progress import Progress

    with Progress() as shown:
        yield Task(shown.update, shown.follow)
