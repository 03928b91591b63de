"""Has the worker run a script plainly, and holds what came of it."""

import dataclasses
import shutil
import tempfile
import weakref

from explorer.converters.protocol import Failure
from explorer.converters.recipe import Guest, Recipe
from explorer.diagnose.task import Task
from explorer.errors import ExplorerError
from explorer.tools.scripts.plain import steps
from explorer.tools.scripts.plain.player import Play
from explorer.tools.scripts.plain.steps import Step
from explorer.tools.scripts.written import PLAYER, SHARED
from explorer.worker.pool import CancelledError
from explorer.worker.process import WorkerLostError


class Record:
    """The files of its steps last as long as it does."""

    def __init__(self, play: Play, recipe: Recipe, task: Task) -> None:
        folder = tempfile.mkdtemp(prefix="ir-explorer-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        guest = Guest(hash(folder)) if play.sets_up else SHARED
        self.steps: list[Step] = []
        self.lost: WorkerLostError | None = None
        recipe = dataclasses.replace(recipe, guest=guest)
        try:
            self._play(play, folder, recipe, task)
        except CancelledError:
            raise
        except ExplorerError:  # the worker's hooks may not load with this release of the converter
            self._play(play, folder, recipe.without_hooks(), task)
        if self.lost and (self.lost.timed_out or not self.steps or self.steps[-1].is_over):
            self._end_with_loss(self.lost)

    def _play(self, play: Play, folder: str, recipe: Recipe, task: Task) -> None:
        with task.worker(recipe) as lease:
            task.step("Running the script")
            for _ in range(2):  # a crash counts only if it repeats in a new worker
                lease.renew()
                self.lost = None
                try:
                    lease.call(f"{PLAYER}/play", play, folder, timeout=recipe.timeout)
                except WorkerLostError as lost:
                    self.lost = lost
                self.steps = steps.read(folder)
                if not self.lost or self.lost.timed_out:
                    return

    def _end_with_loss(self, lost: WorkerLostError) -> None:
        """One that is no fault of a step's."""
        advice = "; a larger timeout gives it longer" * lost.timed_out
        failure = Failure("unavailable", f"it {lost.how}{advice}")
        line = self.steps[-1].line if self.steps else 0
        for step in self.steps:
            if not step.is_over:
                step.failure, step.is_over = failure, True
        self.steps.append(Step(len(self.steps), "stop", "", line, failure=failure, is_over=True))

    def of_kind(self, kind: str) -> list[Step]:
        return [step for step in self.steps if step.kind == kind]

    def conversion(self, number: int | None, line: int) -> Step | None:
        found = self.of_kind("convert")[number : number + 1] if number is not None else []
        return found[0] if found and found[0].line == line else None

    def after(self, conversion: Step) -> list[Step]:
        """The passes, builds and runs that may be of it."""
        (number,) = conversion.of
        return [step for step in self.steps if number in step.of and step is not conversion]
