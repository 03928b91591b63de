"""The verdict on a prediction."""

import operator
from dataclasses import dataclass
from typing import Any

from explorer.errors import ExplorerError
from explorer.indexing.hints import hint
from explorer.report.lesson import Lesson
from explorer.report.shape import DATA_DEPENDENT, Dim, Shape

_FORMS = 'a shape such as `(2, 3)`, `(4,)` or `()`, or `"error"`'


@dataclass(frozen=True, repr=False)
class Feedback:
    """Truthy when the prediction is right. Only then does it show the lesson."""

    message: str
    _reward: object = None

    def __bool__(self) -> bool:
        return self._reward is not None

    def __repr__(self) -> str:
        return f"{self.message}\n\n{self._reward!r}" if self else self.message

    def _ipython_display_(self) -> None:
        from IPython import display

        from explorer.render.markdown import prose

        show: Any = display.display
        show({"text/markdown": prose(self.message), "text/plain": self.message}, raw=True)
        if self:
            show(self._reward)


def judge(lesson: Lesson, guess: object, reward: object) -> Feedback:
    if _is_blank(guess):
        return Feedback(f"Not answered yet. Replace `...` with {_FORMS}.")
    shape = _read(guess)
    if shape != lesson.shape:
        return Feedback(f"✗ Not quite. {hint(lesson, shape)}")
    answer = "PyTorch refuses this" if shape is None else f"the shape is `{shape}`"
    return Feedback(f"✓ Right: {answer}.", reward)


def _is_blank(guess: object) -> bool:
    parts = guess if isinstance(guess, tuple | list) else [guess]
    return any(part is ... or part is None for part in parts)


def _read(guess: object) -> Shape | None:
    """None stands for "error", as in a lesson."""
    if isinstance(guess, str) and guess.strip().lower() == "error":
        return None
    if isinstance(guess, tuple | list):
        return Shape(map(_size, guess))
    if type(guess) is int or (isinstance(guess, str) and guess == DATA_DEPENDENT):
        raise ExplorerError(f"A shape with one axis needs a comma: ({guess!r},).")
    raise ExplorerError(f"A guess is {_FORMS.replace('`', '')}, not {guess!r}.")


def _size(size: Any) -> Dim:
    if isinstance(size, str) and size == DATA_DEPENDENT:
        return size
    try:
        if not isinstance(size, bool) and (number := operator.index(size)) >= 0:
            return number
    except TypeError:
        pass
    raise ExplorerError(
        f'A size is a whole number from 0 up, or "?" when it depends on data, not {size!r}.'
    )
