"""Finds an op that goes wrong only among others, by converting ever less of the program."""

from typing import Any

from torch import fx

from explorer.capture.graph import ancestors, node_type, producer, result_nodes
from explorer.capture.reference import Missing, Reference
from explorer.diagnose.case import Case
from explorer.diagnose.inside import IN_CONTEXT
from explorer.diagnose.judge import Judge
from explorer.diagnose.ops import record_failed_run
from explorer.diagnose.parts.session import PartSession
from explorer.diagnose.public import Outcome
from explorer.diagnose.results import Difference, differences, undefined_source


class Descent:
    """Each step keeps the program's inputs and has one result, which suits any `run`."""

    def __init__(self, case: Case, judge: Judge, session: PartSession) -> None:
        self._case, self._judge, self._session = case, judge, session
        self._outcomes: dict[fx.Node, Outcome] = {}

    def blame(self, results: list[Any]) -> bool | None:
        """Say whether an op got a finding. None if no op could be judged."""
        culprit = next(
            filter(self._is_bad, self._ops(r for r in results if isinstance(r, fx.Node))), None
        )
        if culprit is None:
            return None
        suspects = self._ops(ancestors([culprit]) - {culprit})
        while suspects:
            middle = suspects[len(suspects) // 2]
            before = ancestors([middle])
            if self._is_bad(middle):
                culprit, suspects = middle, [n for n in suspects if n in before and n is not middle]
            else:
                suspects = [node for node in suspects if node not in before]
        if producer(culprit).name in self._case.ledger.faulty:
            return True
        found = len(self._case.ledger.findings)
        if isinstance(outcome := self._outcome(culprit), list):
            if not self._compare(producer(culprit)):
                return None
        else:
            record_failed_run(self._case, producer(culprit), outcome, "this op where it stands")
        return len(self._case.ledger.findings) > found

    def stops_at(self, op: fx.Node) -> bool:
        """Whether the program up to this op fails as the whole does."""
        return any(map(self._is_bad, self._ops(result_nodes(op))[:1]))

    def _ops(self, nodes: Any) -> list[fx.Node]:
        return sorted({n for n in nodes if n.op == "call_function" and node_type(n).is_tensor})

    def _outcome(self, node: fx.Node) -> Outcome:
        if node not in self._outcomes:
            self._case.progress("Converting the start of the program", 0, 0)
            self._outcomes[node] = self._session.run_program(
                self._case.captured.values, [node.name]
            )
        return self._outcomes[node]

    def _is_bad(self, node: fx.Node) -> bool:
        outcome = self._outcome(node)
        if not isinstance(outcome, list) or not isinstance(self._session.whole, list):
            return self._session.fails_alike(outcome)
        reference = self._reference(node, {})
        expected, masks = reference.values[node.name], reference.unwritten
        if isinstance(expected, Missing) or undefined_source(self._case, node):
            return False
        narrows = self._case.entry.narrows
        compared = differences([node], [expected], outcome, "", narrows=narrows, unwritten=masks)
        return isinstance(next(compared), Difference)

    def _compare(self, op: fx.Node) -> bool:
        """On the inputs that the converter gave it, if those are to be had."""
        ran = {
            node: self._outcome(node)
            for node in self._ops([*op.all_input_nodes, *result_nodes(op)])
        }
        given = {node: each[0] for node, each in ran.items() if isinstance(each, list)}
        if given.keys() != ran.keys() or not given.keys() >= {*result_nodes(op)}:
            return False
        outputs = [given.pop(result) for result in result_nodes(op)]
        reference = self._reference(op, given)
        freedom = self._judge.freedom(op, reference)
        if not isinstance(reference.values[op.name], Missing) and (not freedom or freedom.allows):
            self._judge.compare(op, reference, outputs, freedom, IN_CONTEXT)
        return True

    def _reference(self, last: fx.Node, given: dict[fx.Node, Any]) -> Reference:
        reference = self._judge.reference([last])
        for node in reference:
            if node in given:
                reference.set(node, given[node].to(node.meta["val"].dtype))
            if node is last:
                break
        return reference
