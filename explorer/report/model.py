"""What a report holds. These classes are the .irx format, field for field."""

from dataclasses import dataclass, field
from typing import Literal

from explorer.report.lesson import Cause, Lesson
from explorer.report.shape import AxisPair, Shape, ValueType

Check = Literal["shapes", "indexing", "all"]
Kind = Literal["capture", "convert", "shape", "dtype", "value", "build", "run", "crash"]
Role = Literal["input", "weight", "op", "guard", "output"]
Status = Literal["ok", "finding", "downstream", "unchecked"]
Match = Literal["agree", "less precise", "diverge"]


@dataclass(frozen=True)
class Source:
    """A place in the user's code."""

    file: str
    line: int
    label: str  # "model.py" or "Cell In[3]"
    text: str = ""  # the whole line, unindented; empty when the source cannot be read
    expression: str = ""  # the part that made the node, such as "x[mask]"; empty when unknown
    columns: tuple[int, int] | None = None  # where that part lies in `text`, in code points


@dataclass(frozen=True)
class Mismatch:
    """One element that differs. Values are text, since JSON has no NaN and no int64."""

    position: list[int]
    expected: str
    actual: str


@dataclass(frozen=True)
class Window:
    """A small block of the last two axes of both results, around the first mismatch if any."""

    origin: list[int]  # position of the block's first element, one entry for each axis
    expected: list[list[str]]
    actual: list[list[str]]
    differs: list[list[bool]]


@dataclass(frozen=True)
class Values:
    """One result of PyTorch's, compared element by element with the converter's."""

    total: int
    differing: int
    rule: str  # "exactly", or the tolerance in words
    first: list[Mismatch] = field(default_factory=list)
    window: Window | None = None  # left out where it would show the model's weights


@dataclass
class Node:
    """A node of the torch graph that the converter was given.

    A "guard" only asserts something about sizes. `status` is "ok" only if values were checked
    too; a "downstream" node inherits a bad input from the findings on the nodes in `causes`.
    """

    name: str
    role: Role
    op: str  # "aten.index.Tensor"; the role's name for inputs, weights and the output
    call: str  # "index(x, [None, p, q])"
    inputs: list[str]
    expected: list[ValueType]  # PyTorch's type for each result
    indexing: bool = False
    origin: str | None = None  # the op that decomposition made this one from, if another
    source: Source | None = None
    module: str = ""  # "encoder.layers.0"; empty at the top level
    actual: list[ValueType] | None = None  # the converter's types; None if it gave none
    result: list[str] = field(default_factory=list)  # the bindings that hold the results
    match: Match | None = None  # `expected` against `actual`, shapes only
    axes: list[AxisPair] = field(default_factory=list)  # their diff, for a single tensor
    status: Status = "unchecked"
    causes: list[str] = field(default_factory=list)
    values: Values | None = None  # of the op run alone; on the output, of the whole program
    notes: list[str] = field(default_factory=list)
    low_level_ir: str | None = None  # the op's TIR, for indexing ops and findings
    lesson: int | None = None  # its place in `Report.lessons`; ops that are alike share one


@dataclass(frozen=True)
class Binding:
    """A node of the converter's IR: a parameter or one binding."""

    name: str
    op: str  # "take"; "input" or "weight" for a parameter
    inputs: list[str]
    types: list[ValueType]
    node: str  # the torch node that produced it
    line: int | None = None  # its line in `Report.ir_text`, from 1
    stand_in: bool = False  # ours, not the converter's: it replaces a node that failed


@dataclass(frozen=True)
class Finding:
    """A root cause: a place where the converter and PyTorch part ways."""

    kind: Kind
    node: str | None  # None when a capture failure cannot be tied to a node
    op: str | None
    message: str
    file: str | None = None
    line: int | None = None
    expected: Shape | None = None
    actual: Shape | None = None
    axes: list[AxisPair] = field(default_factory=list, repr=False)
    values: Values | None = field(default=None, repr=False)
    source: Source | None = field(default=None, repr=False)
    detail: str = field(default="", repr=False)  # the full error, and where it was raised
    cause: Cause | None = field(default=None, repr=False)  # for a finding on an indexing op


@dataclass(frozen=True)
class Unchecked:
    """Something that was not checked, and why."""

    what: str  # "values of index_1", "the whole program"
    reason: str
    node: str | None = None

    def __str__(self) -> str:
        return f"{self.what}: {self.reason}"


@dataclass(frozen=True)
class ConverterInfo:
    name: str  # "tvm"
    label: str  # "TVM"
    ir: str  # "Relax"
    low_level_ir: str  # "TIR"


@dataclass(frozen=True)
class LoweringsInfo:
    name: str  # "stock", "custom" or "replay:<name>"
    description: str = ""
    replay: bool = False
    link: str | None = None  # the upstream report that a replay restates


@dataclass(frozen=True)
class Summary:
    """The verdict in words, so that every view says the same."""

    state: Literal["ok", "incomplete", "findings"]  # "incomplete": no finding, but gaps
    headline: str  # "1 of 3 indexing ops diverges"
    checked: str  # "shapes and values checked"


@dataclass(frozen=True)
class Report:
    title: str
    summary: Summary
    converter: ConverterInfo
    lowerings: LoweringsInfo
    versions: dict[str, str]  # {"TVM": "0.27.0", "torch": "2.13.0", "ir-explorer": "0.1.0"}
    check: Check
    nodes: list[Node]  # in graph order; empty when nothing could be captured
    bindings: list[Binding]
    ir_text: str
    findings: list[Finding]
    unchecked: list[Unchecked]
    notes: list[str]
    lessons: list[Lesson] = field(default_factory=list)
