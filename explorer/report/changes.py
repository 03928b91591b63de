"""What a comparison of two reports holds. These classes are the .irx format, field for field."""

from dataclasses import dataclass, field
from typing import Literal

from explorer.report.model import Report, Source

Change = Literal["broken", "still wrong", "fixed", "not known", "same"]
Standing = Literal["ok", "finding", "downstream", "unchecked", "unpaired"]

# The only evidence that earns each claim. All else is "not known".
CLAIMS: dict[tuple[Standing, Standing], Change] = {
    ("ok", "finding"): "broken",
    ("finding", "finding"): "still wrong",
    ("finding", "ok"): "fixed",
    ("ok", "ok"): "same",
}


@dataclass(frozen=True)
class Outcome:
    """What one report says about one thing. "unpaired" means that its graph has no such op."""

    status: Standing
    words: str  # "wrong shape", "agrees"
    reason: str = ""  # why there is no verdict, or what "ok" rests on
    node: str | None = None
    findings: list[int] = field(default_factory=list)  # places in the report's `findings`
    nodes: list[str] = field(default_factory=list)  # all that it is about, if more than `node`


@dataclass(frozen=True)
class Row:
    """An op, a failure to capture the program, or a finding on the whole program."""

    subject: Literal["op", "capture", "program"]
    expression: str
    a: Outcome
    b: Outcome
    change: Change  # from a to b
    note: str = ""  # why the change is not known
    source: Source | None = None


@dataclass(frozen=True)
class Side:
    label: str  # what sets it apart from the other: "stock", "TVM 0.27.0"
    program: Outcome  # of the whole program's run
    report: Report


@dataclass(frozen=True)
class Changes:
    headline: str  # "2 fixed, 1 still wrong"
    a: Side
    b: Side
    rows: list[Row]  # capture failures, then ops in graph order
    caveats: list[str]  # what makes the two sides less alike than their labels say
