"""Groups the findings that are one fault, met again in each layer that runs the same line.

`extension/src/report/repeats.ts` does the same for the view.
"""

import re
from collections.abc import Hashable

from explorer.report.model import Finding

_NUMBERS = re.compile(r"_?\d+")  # sizes, and what tells `select_1` from `select`


def grouped(findings: list[Finding]) -> list[list[Finding]]:
    """In the order of each group's first finding."""
    groups: dict[Hashable, list[Finding]] = {}
    for place, finding in enumerate(findings):
        groups.setdefault(_fault(finding) or place, []).append(finding)
    return list(groups.values())


def _fault(finding: Finding) -> Hashable | None:
    source = finding.source
    if source is None or finding.node is None:
        return None
    place = source.file, source.line, source.columns
    return place, finding.kind, finding.op, finding.cause and finding.cause.rule, _gist(finding)


def _gist(finding: Finding) -> str:
    if finding.kind in ("shape", "value"):
        return ""  # the message only gives this repeat's sizes or elements
    return finding.message if finding.kind == "dtype" else _NUMBERS.sub("", finding.message)
