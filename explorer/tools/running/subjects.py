"""What a run is about, one op or the whole program: its inputs, and which results are right."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import fx

from explorer.capture.graph import ancestors, has_many_results, node_type, producer, result_nodes
from explorer.capture.reference import Missing, Reference
from explorer.converters.kernel_messages import Job
from explorer.diagnose import tolerance, values
from explorer.diagnose.case import Case
from explorer.diagnose.guard import MemoryGuard
from explorer.diagnose.inside import WHOLE_PROGRAM, as_agreeing, blame_program, is_right
from explorer.diagnose.judge import Judge
from explorer.diagnose.results import Difference, differences, together, undefined_source
from explorer.diagnose.tolerance import Tolerance
from explorer.errors import ExplorerError
from explorer.report.finding import Finding, Values
from explorer.tools.running import traffic

RunReturning = Callable[[list[str]], object]


@dataclass(frozen=True)
class Judgement:
    """The results agree if there is neither a finding nor a doubt."""

    values: Values | None = None
    finding: Finding | None = None
    doubt: str | None = None  # why PyTorch's result does not decide


@dataclass(frozen=True)
class Expected:
    """One result and the rule for it, in a form that can be exported."""

    position: int  # among the outputs
    value: torch.Tensor
    tolerance: Tolerance | None
    facts: dict[str, Any] = field(default_factory=dict)  # see `undefined.Freedom`
    doubt: str | None = None  # why a difference would prove nothing
    is_number: bool = False  # TVM may give it as a tensor of one element


class Subject(Protocol):
    node: fx.Node  # where its findings go
    words: str
    job: Job
    bytes_moved: int
    notes: list[str]
    doubt: str | None  # why no result can be compared

    def judge(self, outputs: list[Any], run_returning: RunReturning) -> Judgement: ...

    def expected(self) -> list[Expected]: ...


class Op:
    words = "this op"

    def __init__(self, case: Case, judge: Judge, node: fx.Node) -> None:
        self._case, self._judge, self.node = case, judge, node
        reference = self._reference = judge.reference()
        next(visited for visited in reference if visited is node)
        if reason := judge.obstacle(node, reference):
            raise _refusal(case, node.name, reason, node)
        self._freedom = judge.freedom(node, reference)
        sources = [source for source in node.all_input_nodes if source.op != "get_attr"]
        inputs = {source.name: reference.values[source.name] for source in sources}
        inputs |= judge.inputs(node, reference)
        self.job = Job(node.name, inputs, judge.comparison.matcher.values(reference.sizes))
        results = result_nodes(node)
        self.bytes_moved = traffic.bytes_moved(sources, {node}, results, reference.sizes)
        self.notes = []
        self.doubt = None if results else "it has no result"
        if self._freedom and self._freedom.allows is None:
            self.doubt = self._freedom.reason
        if judge.unread.issuperset(results):
            judge.unread.difference_update(results)  # it was asked for by name
            self.notes.append("No result of the program depends on this op's elements.")
        if self._freedom and self._freedom.allows:
            self.notes.append(f"PyTorch allows several results here: {self._freedom.reason}.")

    def judge(self, outputs: list[Any], run_returning: RunReturning) -> Judgement:
        if self.doubt:
            return Judgement(doubt=self.doubt)
        compared = self._judge.compare(self.node, self._reference, outputs, self._freedom)
        if compared is None:
            finding = self._case.ledger.findings[-1]
            return Judgement(finding.values, finding)
        return Judgement(together(compared))

    def expected(self) -> list[Expected]:
        node, freedom = self.node, self._freedom
        value = self._reference.values[node.name]
        listed = []
        for position, result in enumerate(result_nodes(node)):
            if result not in self._judge.unread:
                number: Any = result.args[1] if has_many_results(node) else None
                wanted = values.as_tensor(value if number is None else value[number])
                allowed = tolerance.for_op(result, *self._reference.arguments(node), wanted)
                facts = freedom.facts | {"result": number} if freedom and freedom.facts else {}
                is_number = not node_type(result).is_tensor
                doubt = self.doubt or _unwritten(self._reference, result)
                listed.append(Expected(position, wanted, allowed, facts, doubt, is_number))
        return listed


class WholeProgram:
    words = WHOLE_PROGRAM
    doubt: str | None = None

    def __init__(self, case: Case, judge: Judge, as_converted: MemoryGuard) -> None:
        graph = case.graph
        self._case, self._judge, self.node = case, judge, graph.output
        results = [result for result in graph.results if isinstance(result, fx.Node)]
        if not results:
            raise ExplorerError("The program returns no tensor, so there is nothing to run.")
        reference = self._reference = judge.reference()
        for node in reference:
            if freedom := judge.freedom(node, reference):
                case.undefined[node] = freedom.reason
        self._expected = reference.values[graph.output.name]
        for value in self._expected:
            if isinstance(value, Missing):
                raise _refusal(case, "The program", value.reason, None)
        for node in graph.nodes:
            for guard in judge.guard, as_converted:
                if reason := guard.too_large(node, reference.sizes):
                    raise _refusal(case, "The program", reason, node)
        self.job = Job(None, case.captured.values, {})
        used = ancestors(results)
        inputs = [node for node in used if node.op == "placeholder"]
        self.bytes_moved = traffic.bytes_moved(inputs, used, set(results), reference.sizes)
        self.notes: list[str] = []

    def judge(self, outputs: list[Any], run_returning: RunReturning) -> Judgement:
        case, ledger = self._case, self._case.ledger
        drawn = set(case.graph.nodes) - self._judge.shows_weights
        compared = list(
            differences(
                case.graph.results,
                self._expected,
                outputs,
                case.converter,
                drawn=drawn,
                unwritten=self._reference.unwritten,
            )
        )
        wrong = [entry for entry in compared if isinstance(entry, Difference)]
        if not wrong:
            return Judgement(together([entry for entry in compared if isinstance(entry, Values)]))
        found, left = len(ledger.findings), len(ledger.unchecked)
        if certain := next(filter(self._is_certain, wrong), None):
            blame_program(case, certain, "")
        elif ledger.faulty:
            return Judgement(wrong[0].values, ledger.findings[0])
        elif is_right(case, self._judge, self._reference, outputs, wrong, run_returning):
            return Judgement(as_agreeing(case, compared))
        if findings := ledger.findings[found:]:
            return Judgement((certain or wrong[0]).values, findings[0])
        return Judgement(wrong[0].values, doubt=ledger.unchecked[left].reason)

    def _is_certain(self, difference: Difference) -> bool:
        """Whether neither rounding nor another right answer can account for it."""
        result = difference.result
        return tolerance.is_exact(result) and not undefined_source(self._case, result)

    def expected(self) -> list[Expected]:
        listed = []
        pairs = zip(self._case.graph.results, self._expected, strict=True)
        for position, (result, value) in enumerate(pairs):
            if isinstance(result, fx.Node) and isinstance(value, torch.Tensor | int | float):
                wanted = values.as_tensor(value)
                allowed = tolerance.for_program(result, wanted, strict=False)
                doubt = undefined_source(self._case, result) or _unwritten(self._reference, result)
                is_number = not isinstance(value, torch.Tensor)
                listed.append(Expected(position, wanted, allowed, {}, doubt, is_number))
        return listed


def _unwritten(reference: Reference, result: fx.Node) -> str | None:
    return None if reference.unwritten_in(result) is None else "nothing wrote some of its elements"


def _refusal(case: Case, what: str, reason: str, node: fx.Node | None) -> ExplorerError:
    why = [f.message for f in case.ledger.findings if node and f.node == producer(node).name]
    return ExplorerError(" ".join([f"{what} was not run: {reason}.", *why[:1]]))
