"""Shapes as a report shows them, and their axis-by-axis alignment."""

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
    """Pair up the axes of two shapes so that as few as possible differ.

    Only the longer shape has unpaired axes. Ties pair trailing axes, as broadcasting does.
    """
    flipped = len(expected) > len(actual)
    short, long = (actual, expected) if flipped else (expected, actual)

    def differs(i: int, j: int) -> bool:
        return short[i] != long[j] and None not in (short[i], long[j])

    # cost[i][j]: fewest differing pairs when short[:i] is placed within long[:j].
    impossible = len(long) + 1
    cost = [[0 if i == 0 else impossible] * (len(long) + 1) for i in range(len(short) + 1)]
    for i in range(1, len(short) + 1):
        for j in range(i, len(long) + 1):
            cost[i][j] = min(cost[i - 1][j - 1] + differs(i - 1, j - 1), cost[i][j - 1])

    pairs = []
    i = len(short)
    for j in range(len(long), 0, -1):
        if i and cost[i][j] == cost[i - 1][j - 1] + differs(i - 1, j - 1):
            i -= 1
            pairs.append(AxisPair(i, j - 1, differs(i, j - 1)))
        else:
            pairs.append(AxisPair(None, j - 1, True))
    pairs.reverse()
    return [AxisPair(p.actual, p.expected, p.differs) for p in pairs] if flipped else pairs
