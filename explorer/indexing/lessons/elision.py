"""Chooses which positions of a tensor a picture shows."""

import itertools
import math

import numpy as np

from explorer.indexing.rules.access import Positions
from explorer.indexing.rules.operand import Array, Sizes

Shown = list[list[int]]

_LONGEST_WHOLE_AXIS = 12
_LIMITS = 8, 6, 3  # the last axis, the one before, and all others


def ends(shape: Sizes, budget: int) -> Shown:
    """Everything if that fits, and otherwise the first few positions and the last of each axis."""
    if 0 in shape:
        return [[] if size == 0 else _first_and_last(size, 3) for size in shape]
    if math.prod(shape) <= budget and max(shape, default=0) <= _LONGEST_WHOLE_AXIS:
        return [list(range(size)) for size in shape]
    counts = [min(size, _LIMITS[min(back, 2)]) for back, size in enumerate(shape[::-1])][::-1]
    while math.prod(counts) > budget:
        # Leading axes go first: each of their positions is a whole further table.
        weights = [
            n * (2 if axis < len(shape) - 2 else 1) * (n > 1) for axis, n in enumerate(counts)
        ]
        counts[weights.index(max(weights))] -= 1
    return [_first_and_last(size, count) for size, count in zip(shape, counts, strict=True)]


def _first_and_last(size: int, count: int) -> list[int]:
    return (
        list(range(min(size, count)))
        if size <= count or count == 1
        else [*range(count - 1), size - 1]
    )


def covering(shape: Sizes, needed: Positions, budget: int) -> Shown:
    """The needed positions, and as much of the `ends` around them as fits."""
    core = [set(np.ravel(at).tolist()) for at in needed] or [set() for _ in shape]
    for room in budget, budget // 4, budget // 16, 1:
        shown = [
            sorted(own | set(more))
            for own, more in zip(core, ends(shape, max(room, 1)), strict=True)
        ]
        if cell_count(shown) <= budget:
            return shown
    return [sorted(own) for own in core]


def cell_count(shown: Shown) -> int:
    return math.prod(map(len, shown))


def positions_of(shown: Shown) -> list[Array]:
    """The position of every cell: an array for each axis."""
    rows = np.array(list(itertools.product(*shown)), np.int64).reshape(
        cell_count(shown), len(shown)
    )
    return list(rows.T)


def cell_numbers(shown: Shown, positions: Positions) -> Array:
    """The cell at each position, or -1 where it is not shown."""
    cells, visible = np.asarray(0), np.asarray(True)
    for listed, at in zip(shown, positions, strict=True):
        if not listed:
            return np.asarray(-1)
        place = np.minimum(np.searchsorted(listed, at), len(listed) - 1)
        visible = visible & (np.asarray(listed)[place] == at)
        cells = cells * len(listed) + place
    return np.where(visible, cells, -1)


def cells_at(shown: Shown, positions: Positions, count: int) -> list[int | None]:
    cells = np.broadcast_to(cell_numbers(shown, positions), count).tolist()
    return [None if cell < 0 else cell for cell in cells]
