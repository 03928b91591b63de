"""Shapes as a report shows them, and their axis-by-axis alignment."""

import functools
from dataclasses import dataclass

DATA_DEPENDENT = "?"

Dim = int | str | None
"""A number, a symbolic expression (`batch`, `2*n`), `DATA_DEPENDENT`, or None for unknown."""


class Shape(tuple[Dim, ...]):
    """A tuple of dimensions that prints as `(?, 1, 3798)`; an unknown dimension prints as `_`."""

    __slots__ = ()

    def __repr__(self) -> str:
        dims = ["_" if dim is None else str(dim) for dim in self]
        return f"({dims[0]},)" if len(dims) == 1 else f"({', '.join(dims)})"


@dataclass(frozen=True)
class ValueType:
    """A tensor's type. `shape` is None for an unknown rank and for a value that is no tensor."""

    shape: Shape | None
    dtype: str
    is_tensor: bool = True

    def __str__(self) -> str:
        if not self.is_tensor:
            return self.dtype
        return f"{'(…)' if self.shape is None else self.shape} {self.dtype}"


@dataclass(frozen=True)
class AxisPair:
    """One column of a shape diff: an axis of each shape, or None where a shape has no such axis."""

    expected: int | None
    actual: int | None
    differs: bool


def align(expected: Shape, actual: Shape) -> list[AxisPair]:
    """Pair up the axes of two shapes so that as many as possible agree.

    Between those, trailing axes are paired with each other, as broadcasting does.
    """

    def agree(i: int, j: int) -> bool:
        return expected[i] == actual[j] or None in (expected[i], actual[j])

    @functools.cache
    def best(i: int, j: int) -> tuple[AxisPair, ...]:
        """For the first i and j axes."""
        options = []
        if i and j:
            options.append((*best(i - 1, j - 1), AxisPair(i - 1, j - 1, not agree(i - 1, j - 1))))
        if j:
            options.append((*best(i, j - 1), AxisPair(None, j - 1, True)))
        if i:
            options.append((*best(i - 1, j), AxisPair(i - 1, None, True)))
        return max(options, key=lambda o: (sum(not p.differs for p in o), -len(o)), default=())

    return list(best(len(expected), len(actual)))
