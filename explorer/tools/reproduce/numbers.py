"""The plain numbers in a sketch that may come from the user's data, as in `x[int(position)]`."""

import math
import re
from collections.abc import Callable
from typing import Any

from explorer.tools.reproduce import resizing
from explorer.tools.reproduce.sketch import Sketch, Step, mapped

_WRITTEN = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_COMMON = 0, 0.5, 1, 2, math.inf


def are_private(sketch: Sketch) -> bool:
    found: list[float] = []
    _changed(sketch, found.append)
    return bool(found)


def made_up(sketch: Sketch) -> Sketch:
    """Each keeps its sign."""

    def plain(number: float) -> float:
        size = 1 if isinstance(number, int) else 0.5 if abs(number) < 1 else 2.0
        return size if number > 0 else -size

    return _changed(sketch, plain)


def _changed(sketch: Sketch, change: Callable[[float], Any]) -> Sketch:
    """Sizes are no secret, and neither is what the user's line spells out."""
    sizes = {size for operand in sketch.operands.values() for size in operand.value.shape}

    def of_step(step: Step) -> Step:
        written = map(float, _WRITTEN.findall(step.source.text if step.source else ""))
        public = {*_COMMON, *sizes, *written}

        def of_leaf(leaf: Any) -> Any:
            is_number = type(leaf) in (int, float) and not math.isnan(leaf)
            return change(leaf) if is_number and abs(leaf) not in public else leaf

        return resizing.with_arguments(step, lambda axis: axis, lambda arg: mapped(arg, of_leaf))

    return sketch.with_steps([of_step(s) if s.has_data_as_numbers else s for s in sketch.steps])
