"""What `explain` returns."""

import os
from typing import TYPE_CHECKING, Any

from explorer.api.feedback import Feedback, judge
from explorer.errors import ExplorerError
from explorer.report.lesson import BrokenRule, Lesson, Step
from explorer.report.shape import Shape

if TYPE_CHECKING:
    import torch


class Explanation:
    """A lesson, which a notebook shows with pictures and a terminal as text."""

    def __init__(self, lesson: Lesson, derivation: Any = None) -> None:
        self.lesson = lesson
        self._derivation = derivation

    @property
    def shape(self) -> Shape | None:
        """The result's shape; after a write, the tensor's. None when the index is invalid."""
        return self.lesson.shape

    @property
    def steps(self) -> list[Step]:
        """The rules applied, in order."""
        return list(self.lesson.steps)

    @property
    def is_view(self) -> bool:
        return self.lesson.is_view

    @property
    def error(self) -> BrokenRule | None:
        """The rule that an invalid index breaks, and the term that breaks it."""
        return self.lesson.error

    @property
    def origins(self) -> "torch.Tensor | None":
        """Each result element's flat position in the source, or -1 where a write replaced it.

        Computed on each use. None when the index is invalid.
        """
        return self._positions("origins")

    @property
    def targets(self) -> "torch.Tensor | None":
        """For a write, the flat position of each element that it selects. None for a read."""
        return self._positions("targets") if self.lesson.action == "write" else None

    def _positions(self, which: str) -> "torch.Tensor | None":
        if self.error:
            return None
        if self._derivation is None:
            raise ExplorerError(
                "A saved lesson holds only the cells that it shows. "
                f"For {which}, call explain again."
            )
        import torch

        from explorer.indexing.lessons import positions

        return torch.from_numpy(getattr(positions, which)(self._derivation))

    def check(self, guess: object) -> Feedback:
        """Judge a prediction of `shape`. The feedback is truthy when it is right.

        Args:
            guess: A tuple of sizes, with `"?"` for one that depends on data that was not given,
                or `"error"`. `...` means not answered yet.
        """
        return judge(self.lesson, guess, reward=self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.irx`, `.html`, `.svg` or `.md` file, by suffix."""
        from explorer.render import save

        save.save(self.lesson, path)

    def __repr__(self) -> str:
        from explorer.render.lesson import text

        return text.render(self.lesson)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        from explorer.render import outputs
        from explorer.render.lesson import svg

        static = {"image/svg+xml": svg.render(self.lesson), "text/plain": repr(self)}
        return outputs.finished_bundle(self.lesson) | static
