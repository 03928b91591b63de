"""Where each element of a result comes from: one selector for each axis of the source.

An integer fixes the position, a slice steps along with one axis of the result, and an index tensor
or a mask looks the position up in a table. Nothing here needs a size or a position to be a number,
so the lessons follow these rules with arrays and the repaired lowerings with TIR expressions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

_Item = TypeVar("_Item")


class Table(Protocol):
    @property
    def shape(self) -> tuple[Any, ...]: ...

    def __getitem__(self, place: Any, /) -> Any: ...


@dataclass(frozen=True)
class Fixed:
    position: int  # as written, so possibly negative


@dataclass(frozen=True)
class Stepped:
    axis: int  # of the result
    start: int = 0
    step: int = 1


@dataclass(frozen=True, eq=False)
class Lookup:
    table: Table  # an axis of length 1 is broadcast
    axes: tuple[int, ...]  # of the result, one for each axis of the table


Selector = Fixed | Stepped | Lookup


def follow(selectors: Sequence[Selector], position: Sequence[Any]) -> list[Any]:
    """The place in the source of the element at this position of the result."""
    found: list[Any] = []
    for selector in selectors:
        if isinstance(selector, Fixed):
            found.append(selector.position)
        elif isinstance(selector, Stepped):
            found.append(selector.start + selector.step * position[selector.axis])
        else:
            lengths = zip(selector.axes, selector.table.shape, strict=True)
            found.append(selector.table[tuple(0 if n == 1 else position[a] for a, n in lengths)])
    return found


def unchanged(rank: int) -> list[Selector]:
    return [Stepped(axis) for axis in range(rank)]


def aligned(shape: Sequence[Any], axes: Sequence[int]) -> list[Selector]:
    """For a tensor that is broadcast along the last of these result axes."""
    last = axes[len(axes) - len(shape) :]
    return [Fixed(0) if n == 1 else Stepped(axis) for n, axis in zip(shape, last, strict=True)]


def flipped(shape: Sequence[Any], axes: Sequence[int]) -> list[Selector]:
    return [Stepped(a, size - 1, -1) if a in axes else Stepped(a) for a, size in enumerate(shape)]


def listed(rank: int, axis: int, positions: Table) -> list[Selector]:
    """Whole slices, at the listed positions of one axis: `index_select` and its relatives."""
    lookup = Lookup(positions, (axis,) * len(positions.shape))
    return [lookup if number == axis else Stepped(number) for number in range(rank)]


def entrywise(rank: int, axis: int, index: Table) -> list[Selector]:
    """What gather reads and scatter writes: an entry's own position, with one axis replaced."""
    own = len(index.shape)  # a 0-d tensor counts as having one axis of size 1
    lookup = Lookup(index, tuple(range(own)))
    return [lookup if n == axis else Stepped(n) if n < own else Fixed(0) for n in range(rank)]


def diagonal_starts(offset: int, first: int, second: int) -> dict[int, int]:
    """Where a diagonal starts on each of its two axes."""
    return {first: max(-offset, 0), second: max(offset, 0)}


def diagonal(rank: int, starts: Mapping[int, int]) -> list[Selector]:
    """One new axis, at the end, walks both of the diagonal's axes in step."""
    others = [axis for axis in range(rank) if axis not in starts]
    return [
        Stepped(len(others), starts[axis]) if axis in starts else Stepped(others.index(axis))
        for axis in range(rank)
    ]


@dataclass(frozen=True)
class Placement:
    """Where the broadcast shape of several index tensors goes in the result.

    It takes the place of the axes that they index if those are adjacent, and the front otherwise.
    """

    indexed: Sequence[int]  # those axes, in order
    rank: int  # of the broadcast shape
    apart: bool = False  # separated, though no axis lies between them

    @property
    def adjacent(self) -> bool:
        return not self.apart and self.indexed[-1] - self.indexed[0] + 1 == len(self.indexed)

    @property
    def first(self) -> int:
        return self.indexed[0] if self.adjacent else 0

    @property
    def walked(self) -> tuple[int, ...]:
        """The axes of the result along which the index tensors are walked in step."""
        return tuple(range(self.first, self.first + self.rank))

    def arrange(self, source: Sequence[_Item], broadcast: Sequence[_Item]) -> list[_Item]:
        """The result's axes, given the source's and those of the broadcast shape."""
        rest = [item for axis, item in enumerate(source) if axis not in self.indexed]
        return [*rest[: self.first], *broadcast, *rest[self.first :]]

    def place(self, axis: int) -> int:
        """Where an axis that is not indexed ends up."""
        number = axis - sum(indexed < axis for indexed in self.indexed)
        return number if number < self.first else number + self.rank

    def lookup(self, table: Table) -> Lookup:
        return Lookup(table, self.walked[self.rank - len(table.shape) :])
