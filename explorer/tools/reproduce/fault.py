"""What makes two findings, in two programs, the same fault."""

import dataclasses
import re
from dataclasses import dataclass

from explorer.report.model import Finding, Report

BRANCHING = "cond"

_LISTS = re.compile(r"[(\[][^()\[\]]*[)\]]")
_WORDS = re.compile(r"[A-Za-z_][\w.]*|-?\d+")
_OF_NO_CONSEQUENCE = re.compile(r"-?\d+|(lv|gv|var_?|[su])\d*")


@dataclass(frozen=True)
class Fault:
    kind: str
    op: str | None
    symptom: object  # without whatever changes with names and sizes
    rule: str | None  # None if no explanation could be tested, as on a very large tensor
    stage: str | None

    @classmethod
    def of(cls, finding: Finding, report: Report) -> "Fault":
        cause = finding.cause
        rule = cause.rule if cause and cause.tested else None
        op = None if finding.kind == "capture" else finding.op
        return cls(finding.kind, op, _symptom(finding, report), rule, finding.stage)

    def covers(self, other: "Fault") -> bool:
        if self.op == BRANCHING:
            return (self.kind, self.symptom) == (other.kind, other.symptom)
        return self == (other if self.rule else dataclasses.replace(other, rule=None))


def _symptom(finding: Finding, report: Report) -> object:
    if finding.values:
        return "elements"
    if finding.kind == "shape" and finding.expected is not None and finding.actual is not None:
        surplus = len(finding.actual) - len(finding.expected)
        return (surplus > 0) - (surplus < 0)
    if finding.kind == "value":
        return "a lost write"
    if finding.kind == "crash":
        return "a crash"  # the signal and the step vary from run to run
    text = finding.error or finding.message
    while (shorter := _LISTS.sub(" ", text)) != text:
        text = shorter
    names = {node.name for node in report.nodes if node.role != "op" or "_" in node.name}
    names |= {binding.name for binding in report.bindings} | {finding.node or ""}
    words = [word.rstrip(".") for word in _WORDS.findall(text)]
    if text.endswith("…"):
        words = words[:12]  # where it was cut off depends on the sizes
    return tuple(w for w in words if w not in names and not _OF_NO_CONSEQUENCE.fullmatch(w))
