"""Adds to a finished report what only the script's own run shows."""

import dataclasses
import linecache
from collections.abc import Sequence

from explorer.capture.sources import label_of
from explorer.diagnose.examine import Examination
from explorer.diagnose.ledger import Ledger
from explorer.diagnose.summary import summarize
from explorer.report.model import Finding, Source, Unchecked


def amended(
    examined: Examination,
    *,
    notes: Sequence[str] = (),
    gaps: Sequence[Unchecked] = (),
    finding: Finding | None = None,
) -> Examination:
    report = examined.report
    ledger = Ledger({node.name: node for node in report.nodes}, None)
    ledger.findings = [*report.findings, *filter(None, [finding])]
    ledger.unchecked = list(dict.fromkeys([*report.unchecked, *gaps]))
    if finding:
        for node in report.nodes:
            if node.role == "output":
                ledger.nodes[node.name] = dataclasses.replace(node, status="unchecked", values=None)
    ledger.lacks_calls = True  # a script's gaps are results that it gets, and that went uncompared
    report = dataclasses.replace(
        report,
        summary=summarize(ledger, report.check) if gaps or finding else report.summary,
        nodes=list(ledger.nodes.values()),
        findings=ledger.findings,
        unchecked=ledger.unchecked,
        notes=list(dict.fromkeys([*report.notes, *(f"Script: {note}." for note in notes)])),
    )
    return dataclasses.replace(examined, report=report)


def on_line(file: str, line: int, finding: Finding) -> Finding:
    source = Source(file, line, label_of(file), linecache.getline(file, line).strip())
    return dataclasses.replace(finding, file=file, line=line, source=source)
