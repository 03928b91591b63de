"""What one report really established about an op, the capture and the whole program."""

import dataclasses
from collections import defaultdict

from explorer.report.changes import Outcome
from explorer.report.finding import KIND_WORDS
from explorer.report.model import Node, Report

_WORST_FIRST = "finding", "downstream", "unchecked", "ok"


class Outcomes:
    def __init__(self, report: Report) -> None:
        self.report = report
        self._gaps = {gap.node: gap.reason for gap in reversed(report.unchecked)}
        self._findings: dict[str, list[int]] = defaultdict(list)
        # A failed capture is PyTorch's doing, so it must not hide what became of the op.
        self.apart: list[int] = []
        self._misrecorded: set[str | None] = set()
        for place, finding in enumerate(report.findings):
            if finding.kind == "capture" or finding.node is None:
                self.apart.append(place)
            else:
                self._findings[finding.node].append(place)
            if finding.kind == "capture" and not finding.detail:  # export raised nothing
                self._misrecorded.add(finding.node)

    def of_node(self, node: Node | None) -> Outcome:
        if node is None:
            return Outcome("unpaired", "no such op", "No op of this graph could be paired with it.")
        if places := self._findings.get(node.name):
            return self.of_findings(places, node.name)
        if node.causes or node.status == "downstream":
            reason = f"It inherits a bad input from {', '.join(node.causes) or 'a finding'}."
            return Outcome("downstream", "downstream", reason, node.name)
        if gap := self._gap(node):
            return Outcome("unchecked", "not checked", f"Not checked: {gap}.", node.name)
        return Outcome("ok", "agrees", _evidence(node), node.name)

    def of_nodes(self, nodes: list[Node]) -> Outcome:
        """Of the ops of one expression, which is right only if they all are."""
        if len(nodes) < 2:
            return self.of_node(nodes[0] if nodes else None)
        outcomes = [self.of_node(node) for node in nodes]
        worst = min(outcomes, key=lambda outcome: _WORST_FIRST.index(outcome.status))
        if worst.status == "finding":
            worst = self.of_findings([p for each in outcomes for p in each.findings], worst.node)
        elif worst.status == "ok":
            reason = f"It is {len(nodes):,} ops in this graph, and each agrees with PyTorch."
            worst = dataclasses.replace(outcomes[-1], reason=reason)  # the last has the result
        return dataclasses.replace(worst, nodes=[node.name for node in nodes])

    def of_findings(self, places: list[int], node: str | None = None) -> Outcome:
        kinds = dict.fromkeys(KIND_WORDS[self.report.findings[place].kind] for place in places)
        return Outcome("finding", ", ".join(kinds), node=node, findings=places)

    def of_capture(self) -> Outcome:
        """For a report that lacks a capture failure that the other has."""
        if any(finding.kind == "capture" for finding in self.report.findings):
            return Outcome("unchecked", "not checked", "Its capture failed at another place.")
        if None in self._gaps:
            return Outcome("unchecked", "not checked", f"Not checked: {self._gaps[None]}.")
        return Outcome("ok", "captured", "The captured graph computes what the program does.")

    def of_program(self) -> Outcome:
        output = next((node for node in self.report.nodes if node.role == "output"), None)
        if output is None:
            return Outcome("unchecked", "not run", "There is no graph to convert.")
        outcome = self.of_node(output)
        if outcome.status == "finding":
            return outcome
        if output.values and output.values.differing and outcome.status == "downstream":
            return Outcome("finding", "differs from PyTorch", outcome.reason, output.name)
        if outcome.status == "ok" and self._misrecorded:
            reason = "It matches the captured graph, which does not compute what the program does."
            return Outcome("unchecked", "not checked", reason, output.name)
        if outcome.status == "ok":
            return Outcome("ok", "matches PyTorch", outcome.reason, output.name)
        words = "inherits a fault" if outcome.status == "downstream" else "not checked"
        return Outcome(outcome.status, words, outcome.reason, output.name)

    def _gap(self, node: Node) -> str | None:
        if self.report.check == "shapes":
            return 'check="shapes" runs nothing'
        if node.name in self._gaps:
            return self._gaps[node.name]
        if node.name in self._misrecorded:
            return "the captured graph does not compute what the program does"
        # The status is "finding" where export failed, whatever the converter then made of the op.
        agrees = node.status == "finding" and node.values and not node.values.differing
        if node.status == "ok" or agrees:
            return None
        return self._gaps.get(None, "it was not run")


def _evidence(node: Node) -> str:
    if node.values:
        scope = "Run" if node.role == "output" else "Run alone on PyTorch's inputs"
        total = f"{node.values.total:,} element{'' if node.values.total == 1 else 's'}"
        return f"{scope}: {total} compared {node.values.rule}, and none differs."
    if node.role != "op":
        return "It converts, and has no values of its own to check."
    return "It was not run alone. Its shape agrees, and it spoils no result of the program."
