"""Compares what the converter computed for one op with what PyTorch did."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import fx

from explorer.capture.graph import (
    ancestors,
    result_nodes,
    versions_before,
)
from explorer.capture.reference import Missing, Reference
from explorer.capture.symbols import Assignment, data_dependent
from explorer.diagnose import liveness, memory, narrowing, undefined, values
from explorer.diagnose.case import Case
from explorer.diagnose.guard import MemoryGuard
from explorer.diagnose.results import Misshapen, of_result
from explorer.diagnose.structure import Comparison
from explorer.report.model import Values
from explorer.report.shape import align


class Judge:
    """It runs nothing in the converter, so it serves the diagnosis and a run on any device."""

    def __init__(self, case: Case, comparison: Comparison, *, draws_every_op: bool = False) -> None:
        self._case = case
        self._draws_every_op = draws_every_op
        self.comparison = comparison
        self.guard = MemoryGuard(comparison)
        self.unread = liveness.unread(
            case.graph, {n.name for n in case.ledger.nodes.values() if n.indexing}
        )
        self._overflows = WeakKeyDictionary[Reference, dict[fx.Node, str | None]]()
        self.shows_weights: set[fx.Node] = set()  # nodes whose elements may be the model's weights
        for node in case.graph.nodes:
            inherits = not self.shows_weights.isdisjoint(node.all_input_nodes)
            is_layer = isinstance(getattr(node.target, "function", None), torch.nn.Module)
            if node.name in case.graph.weights or inherits or is_layer:
                self.shows_weights.add(node)

    def reference(self, only_for: list[fx.Node] | None = None) -> Reference:
        """With `only_for`, PyTorch skips the ops that running those alone does not need."""
        graph = self._case.graph
        needs = {name: lowered.needs for name, lowered in self.comparison.conversion.nodes.items()}
        if only_for is None:
            return Reference(graph, self._case.captured.values, self.guard.refuse, needs)
        names = {name for op in only_for for name in (op.name, *needs[op.name])}
        needed = ancestors(n for n in graph.nodes if n.name in names or _is_sized_by_data(n))

        def refuse(node: fx.Node, sizes: Assignment) -> str | None:
            return self.guard.refuse(node, sizes) if node in needed else "it was not computed"

        return Reference(graph, self._case.captured.values, refuse, needs)

    def inputs(self, node: fx.Node, reference: Reference) -> dict[str, Any]:
        """What its IR takes. Where that missed a write, it gets the tensor as PyTorch has it."""
        lowered, sources = self.comparison.conversion.nodes, node.all_input_nodes

        def held_in(name: str) -> object:
            return tuple(lowered[name].result) or name  # a copy may be the same IR value

        newest = {held_in(old.name): n.name for n in sources for old in versions_before(n)}
        for source in sources:
            newest.pop(held_in(source.name), None)
        needs = lowered[node.name].needs
        return {name: reference.values[newest.get(held_in(name), name)] for name in needs}

    def obstacle(self, node: fx.Node, reference: Reference) -> str | None:
        """Why the op cannot run alone on what PyTorch gave it."""
        lowered = self.comparison.conversion.nodes
        if isinstance(missing := reference.values[node.name], Missing):
            return missing.reason
        for name in lowered[node.name].needs:
            if lowered[name].opaque or isinstance(reference.values.get(name, Missing("")), Missing):
                return f"its input {name} cannot be given to {self._case.converter}"
        if reason := self.overflow(node, reference):
            return reason
        return self.guard.too_large(node, reference.sizes)

    def overflow(self, node: fx.Node, reference: Reference) -> str | None:
        """It reads every integer, and is asked twice of an op that is run."""
        known = self._overflows.setdefault(reference, {})
        if node not in known:
            known[node] = narrowing.overflow(self._case, node, reference)
        return known[node]

    def freedom(self, node: fx.Node, reference: Reference) -> undefined.Freedom | None:
        result = reference.values[node.name]
        if node.op != "call_function" or isinstance(result, Missing):
            return None
        return undefined.freedom(node, *reference.arguments(node), result)

    def compare(
        self,
        node: fx.Node,
        reference: Reference,
        outputs: list[Any],
        freedom: undefined.Freedom | None,
        setting: str = "",
    ) -> list[Values] | None:
        """Compare the op's results with PyTorch's. None, with a finding, when they differ."""
        ledger, converter = self._case.ledger, self._case.converter
        drawn = self._draws_every_op or ledger.nodes[node.name].indexing
        compared = []
        for result, output in zip(result_nodes(node), outputs, strict=True):
            if result in self.unread:
                continue
            window = drawn and node not in self.shows_weights
            narrows = self._case.entry.narrows
            outcome = of_result(result, reference, output, narrows, freedom=freedom, window=window)
            if isinstance(outcome, Misshapen):
                wanted, got = outcome.expected, outcome.actual
                message = (
                    f"{setting}{converter} gives {got} at run time where PyTorch gives {wanted}."
                )
                axes = align(wanted, got)
                ledger.find("shape", node.name, message, expected=wanted, actual=got, axes=axes)
                return None
            if outcome.differing:
                ledger.nodes[node.name].values = outcome
                shapes: dict[str, Any] = {}
                if diff := self.comparison.diffs.get(result):
                    shapes = {"expected": diff.expected, "actual": diff.actual, "axes": diff.axes}
                message = setting + values.in_words(outcome, converter)
                ledger.find("value", node.name, message, values=outcome, **shapes)
                return None
            compared.append(outcome)
        return compared


def _is_sized_by_data(node: fx.Node) -> bool:
    """Such a node tells the value of a symbol, which any op's IR may use."""
    sizes = (size for t in memory.result_types(node) for size in (*(t.dims or ()), t.scalar))
    return any(size is not None and data_dependent(size) for size in sizes)
