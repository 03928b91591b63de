"""Runs ops alone through the converter, on PyTorch's inputs, and compares their values."""

import dataclasses
from collections import defaultdict
from typing import Any

import torch
from torch import fx

from explorer.capture.graph import SymbolicType, has_many_results, node_type, result_nodes
from explorer.capture.reference import Missing, Reference
from explorer.capture.symbols import Assignment
from explorer.converters.protocol import Failure
from explorer.diagnose import liveness, memory, tolerance, undefined, values
from explorer.diagnose.case import Case, WrongRun
from explorer.diagnose.structure import Comparison, compare_conversion
from explorer.report.model import Values
from explorer.report.shape import Shape, align
from explorer.why.forms import indices_among
from explorer.worker.process import WorkerLostError


class OpChecker:
    def __init__(self, case: Case, comparison: Comparison) -> None:
        self._case = case
        self._comparison = comparison
        self._unread = liveness.unread(
            case.graph, {n.name for n in case.ledger.nodes.values() if n.indexing}
        )
        self.memory_limit = memory.budget()
        self.shows_weights: set[fx.Node] = set()  # nodes whose elements may be the model's weights
        for node in case.graph.nodes:
            inherits = not self.shows_weights.isdisjoint(node.all_input_nodes)
            if node.name in case.graph.weights or inherits:
                self.shows_weights.add(node)
        self._ir_types: dict[str, list[SymbolicType]] = defaultdict(list)
        for binding in comparison.conversion.bindings:
            for actual in (
                [] if binding.stand_in or binding.op in ("input", "weight") else binding.types
            ):
                dims = tuple(map(comparison.matcher.in_torch_symbols, actual.dims or ()))
                self._ir_types[binding.node].append(dataclasses.replace(actual, dims=dims))

    def reference(self) -> Reference:
        def refuse(node: fx.Node, sizes: Assignment) -> str | None:
            excess = memory.too_large(memory.result_types(node), sizes, self.memory_limit)
            return excess and f"{node.name} gives {excess}"

        needs = {name: lowered.needs for name, lowered in self._comparison.conversion.nodes.items()}
        return Reference(self._case.graph, self._case.captured.values, refuse, needs)

    def too_large(self, node: fx.Node, sizes: Assignment) -> str | None:
        """Says so if any step of the node's lowering would not fit in memory."""
        excess = memory.too_large(self._ir_types[node.name], sizes, self.memory_limit)
        return excess and f"the lowering of {node.name} makes {excess}"

    def check(self, ops: list[fx.Node], label: str) -> Reference:
        """Check these ops in one pass of PyTorch over the graph, and return that finished pass."""
        case = self._case
        numbers = {node: number for number, node in enumerate(ops)}
        reference = self.reference()
        for node in reference:
            if (freedom := self.freedom(node, reference)) is not None:
                case.undefined[node] = freedom.reason
            if node in numbers:
                if case.ledger.nodes[node.name].indexing:
                    case.seen |= indices_among(node, reference.values)
                case.progress(label, numbers[node], len(ops))
                self._check(node, reference, freedom)
        return reference

    def freedom(self, node: fx.Node, reference: Reference) -> undefined.Freedom | None:
        result = reference.values[node.name]
        if node.op != "call_function" or isinstance(result, Missing):
            return None
        return undefined.freedom(node, *reference.arguments(node), result)

    def judge(
        self,
        node: fx.Node,
        reference: Reference,
        outputs: list[Any],
        freedom: undefined.Freedom | None,
        setting: str = "",
    ) -> list[Values] | None:
        """Compare the op's results with PyTorch's. None, with a finding, when they differ."""
        ledger, converter = self._case.ledger, self._case.converter
        compared = []
        for result, output in zip(result_nodes(node), outputs, strict=True):
            if result in self._unread:
                continue
            number: Any = result.args[1] if has_many_results(node) else 0
            value = reference.values[node.name]
            expected = values.as_tensor(value[number] if has_many_results(node) else value)
            actual = values.as_tensor(output)
            if not node_type(result).is_tensor:
                actual = actual.squeeze()
            if expected.shape != actual.shape:
                wanted, got = Shape(expected.shape), Shape(actual.shape)
                message = (
                    f"{setting}{converter} gives {got} at run time where PyTorch gives {wanted}."
                )
                axes = align(wanted, got)
                ledger.find("shape", node.name, message, expected=wanted, actual=got, axes=axes)
                return None
            outcome = values.compare(
                expected,
                actual,
                tolerance.for_op(node, *reference.arguments(node), expected),
                allowed=freedom.allows(number, actual) if freedom and freedom.allows else None,
                window=ledger.nodes[node.name].indexing and node not in self.shows_weights,
            )
            if outcome.differing:
                ledger.nodes[node.name].values = outcome
                diff = self._comparison.diffs[result]
                shapes = {"expected": diff.expected, "actual": diff.actual, "axes": diff.axes}
                message = setting + values.in_words(outcome, converter)
                ledger.find("value", node.name, message, values=outcome, **shapes)
                return None
            compared.append(outcome)
        return compared

    def _check(
        self, node: fx.Node, reference: Reference, freedom: undefined.Freedom | None
    ) -> None:
        case, ledger = self._case, self._case.ledger
        lowered = self._comparison.conversion.nodes[node.name]
        parts = [part.name for part in (node, *result_nodes(node))]
        if node.name in ledger.faulty or lowered.types is None:
            return
        if node in self._unread:
            ledger.verified.update(parts)
            ledger.nodes[node.name].notes.append(
                "Not run: no result depends on its elements, so only its shape and dtype matter."
            )
            return
        if reason := self._obstacle(node, reference, freedom):
            ledger.leave_unchecked(node.name, reason)
            return
        inputs = {name: reference.values[name] for name in lowered.needs}
        sizes = self._comparison.matcher.values(reference.sizes)
        outcome = case.session.run_op(node.name, inputs, sizes)
        if not isinstance(outcome, list):
            record_failed_run(case, node, outcome, "this op")
        elif (compared := self.judge(node, reference, outcome, freedom)) is not None:
            ledger.verified.update(parts)
            shown = ledger.nodes[node.name]
            shown.values = compared[0] if compared else None
            if freedom:
                shown.notes.append(f"PyTorch allows several results here: {freedom.reason}.")
            if shown.indexing:
                self._warn_of_uniform_input(node, reference)
        elif ledger.nodes[node.name].indexing and len(outcome) == 1:
            given = {n.name: reference.values[n.name] for n in node.all_input_nodes}
            case.wrong_runs[node.name] = WrongRun(given | inputs, sizes, outcome[0])
        # Its users would be blamed for a wrong constant, a vague shape or a narrow dtype in
        # their own IR.
        diffs, dtypes = self._comparison.diffs, self._comparison.dtypes
        inexact = any(diffs[r].match != "agree" or r in dtypes for r in result_nodes(node))
        if node.name in ledger.faulty and (lowered.borrowed or inexact):
            replace = self._comparison.replaced | {result.name for result in result_nodes(node)}
            self._comparison = compare_conversion(case, replace) or self._comparison

    def _obstacle(
        self, node: fx.Node, reference: Reference, freedom: undefined.Freedom | None
    ) -> str | None:
        lowered = self._comparison.conversion.nodes
        if isinstance(missing := reference.values[node.name], Missing):
            return missing.reason
        if freedom and freedom.allows is None:
            return freedom.reason
        for name in lowered[node.name].needs:
            if lowered[name].opaque or isinstance(reference.values.get(name, Missing("")), Missing):
                return f"its input {name} cannot be given to {self._case.converter}"
        return self.too_large(node, reference.sizes)

    def _warn_of_uniform_input(self, node: fx.Node, reference: Reference) -> None:
        source = node.args[0] if node.args else None
        if not isinstance(source, fx.Node) or self._case.ledger.nodes[source.name].role != "input":
            return
        data = reference.values[source.name]
        if not isinstance(data, torch.Tensor) or data.numel() < 2 or data.dtype == torch.bool:
            return
        note = (
            f"All elements of {source.name} are equal, so reading the wrong one would not show. "
            "Random example inputs make a stronger check."
        )
        if note not in self._case.ledger.notes and (data == data.flatten()[0]).all():
            self._case.ledger.notes.append(note)


def record_failed_run(
    case: Case, node: fx.Node, outcome: Failure | WorkerLostError, subject: str
) -> None:
    """A finding, unless the cause may be the machine or the explorer and not the converter."""
    ledger, converter = case.ledger, case.converter
    if isinstance(outcome, WorkerLostError):
        doing = f"while {'building' if outcome.step == 'build' else 'running'} {subject}"
        if outcome.timed_out:
            reason = f"{converter} {outcome.how} {doing}; a larger timeout= gives it longer"
            ledger.leave_unchecked(node.name, reason)
        else:
            ledger.find(
                "crash", node.name, f"{converter} {outcome.how} {doing}.", detail=outcome.log
            )
    elif outcome.stage == "isolate":
        ledger.leave_unchecked(node.name, f"it cannot run alone ({outcome.message})")
    elif "bad_alloc" in outcome.message or outcome.message.startswith("MemoryError"):
        ledger.leave_unchecked(node.name, f"{converter} ran out of memory")
    else:
        kind = "convert" if outcome.stage == "unsupported" else outcome.stage
        message = f"{converter} cannot {kind} {subject}: {outcome.message}"
        if kind == "build" and ledger.nodes[node.name].match == "less precise":
            message = f"{converter} cannot infer the shape of {subject}, and then cannot build it."
        ledger.find(kind, node.name, message, detail=outcome.detail)
