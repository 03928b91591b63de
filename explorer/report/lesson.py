"""What a lesson holds: why an index gives the shape it does. Part of the .irx format."""

from dataclasses import dataclass, field
from typing import Literal

from explorer.report.shape import Shape

Span = tuple[int, int]
"""Where a term lies in the expression, in code points."""


@dataclass(frozen=True)
class Axis:
    """An axis keeps its `colour`, a small number, for as long as it lives."""

    size: int | None  # None when it depends on data that was not given
    colour: int
    kind: Literal["source", "new", "index"]  # of x; from None or True; from an index tensor
    from_data: bool = False  # a compiler sees `?`: other data would give another size


@dataclass(frozen=True)
class Step:
    """One rule applied. In `text`, and in all prose here, code stands between backticks."""

    rule: str  # "start", "integer", "slice", "mask", "broadcast", "separated", ...
    text: str
    axes: list[Axis]  # the shape after it
    spans: list[Span] = field(default_factory=list)  # the terms that it is about

    @property
    def shape(self) -> Shape:
        return Shape("?" if axis.size is None else axis.size for axis in self.axes)

    def __str__(self) -> str:
        return f"{self.text} → {self.shape}"


@dataclass(frozen=True)
class Grid:
    """Part of a tensor. A *cell* is a place in `cells`, which runs row-major over `shown`."""

    name: str
    axes: list[Axis]
    shown: list[list[int]]  # for each axis, ascending positions; a gap is elided
    cells: list[str]
    is_mask: bool = False  # then each cell is "True" or "False"
    made_up: bool = False  # only its shape was given, and these are example values


@dataclass(frozen=True)
class Link:
    """One element moved: from `source` to `result` in a read, from `value` in a write.

    In a write, `source` and `result` are the same place before and after.
    """

    result: int
    source: int | None  # None when that cell is not shown
    entries: list[tuple[int, int]] = field(default_factory=list)  # (index grid, cell) that chose it
    value: int | None = None


@dataclass(frozen=True)
class Picture:
    """Where no elements were given for x, its cells are numbered by flat position."""

    source: Grid
    result: Grid
    links: list[Link]
    indices: list[Grid] = field(default_factory=list)
    value: Grid | None = None  # what a write writes
    collisions: list[int] = field(default_factory=list)  # result cells written more than once


@dataclass(frozen=True)
class BrokenRule:
    """Why PyTorch refuses the expression."""

    rule: str  # "out-of-range", "too-many-indices", "mask-shape", "broadcast", ...
    term: str
    text: str
    span: Span | None = None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class NumpyAnswer:
    """What NumPy makes of the same expression, where that differs."""

    text: str
    shape: Shape | None  # None when NumPy refuses it
    picture: Picture | None = None


@dataclass(frozen=True)
class Lesson:
    expression: str
    action: Literal["read", "write"]
    steps: list[Step]  # up to the error, if there is one
    shape: Shape | None  # of the result; after a write, of x; None on an error
    is_view: bool = False  # the result of a read shares x's memory
    picture: Picture | None = None  # None on an error, and for indices too large to draw
    error: BrokenRule | None = None
    numpy: NumpyAnswer | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Misread:
    """A result cell of a lesson's picture, and what the converter really read for it."""

    result: int
    position: list[int] | None  # in the source; None when it is outside the buffer
    source: int | None  # the cell at that position, if shown


WRITE_NOT_KEPT = "write-not-kept"  # the rule of a write into an input or a buffer that is lost


@dataclass(frozen=True)
class Cause:
    """The rule that a converter broke. It is named only if it predicts the converter's output."""

    rule: str  # "negative-index-not-wrapped", ...; "refused" for an import error; or "unknown"
    title: str  # "Negative index not wrapped"
    text: str  # in terms of the user's own line
    evidence: str = ""  # what it predicted, or what was tried when nothing fits
    reads: list[Misread] = field(default_factory=list)  # for a wrong read, one for each result cell
    tested: bool = True  # False if the op has no model to test explanations with
