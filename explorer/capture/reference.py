"""Runs a captured graph in PyTorch, one node at a time, for reference values."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy
import torch
from torch import fx

from explorer.capture import unwritten
from explorer.capture.effects import Effects
from explorer.capture.graph import RANDOM, TorchGraph, node_type, producer, symbolic_type
from explorer.capture.internals import pytree
from explorer.capture.isolation import to_cpu
from explorer.capture.symbols import Assignment
from explorer.errors import first_line
from explorer.worker.pool import CancelledError


@dataclass(frozen=True)
class Missing:
    """In place of a value that PyTorch did not compute."""

    reason: str


class Reference:
    """One pass over the graph. A value is freed once its last user has been visited."""

    def __init__(
        self,
        graph: TorchGraph,
        inputs: Mapping[str, Any],
        refuse: Callable[[fx.Node, Assignment], str | None],
        also_needs: Mapping[str, Sequence[str]],
    ) -> None:
        self._graph = graph
        self._inputs = inputs
        self._refuse = refuse
        self._also_needs = also_needs
        self._effects = Effects()
        self.values: dict[str, Any] = {}
        self.sizes: Assignment = {}  # the value of each symbol met so far
        # For each node with elements that nothing wrote, their mask. Several results have several.
        self.unwritten: dict[str, Any] = {}

    def __iter__(self) -> Iterator[fx.Node]:
        """Visit each node, while its inputs and its result are in `values`."""
        nodes = self._graph.nodes
        last_user: dict[str, fx.Node] = {}
        for node in nodes:
            needs = [n.name for n in node.all_input_nodes] + [*self._also_needs.get(node.name, ())]
            last_user |= dict.fromkeys([node.name, *needs], node)
        expiring: dict[fx.Node, list[str]] = {}
        for name, user in last_user.items():
            expiring.setdefault(user, []).append(name)
        for node in nodes:
            self.set(node, self.compute(node))
            yield node
            if node.op != "output":
                for name in expiring.get(node, ()):
                    del self.values[name]

    def results(self) -> list[Any]:
        """Makes the whole pass."""
        for _ in self:
            pass
        return self.values[self._graph.output.name]  # type: ignore[no-any-return]

    def unwritten_in(self, result: fx.Node) -> torch.Tensor | None:
        """Already while the pass is at the op that gives it."""
        op = producer(result)
        mask = self.unwritten.get(op.name)
        return mask if op is result or mask is None else mask[result.args[1]]

    def set(self, node: fx.Node, value: Any) -> None:
        self.values[node.name] = value
        example = node.meta.get("val")
        if isinstance(example, torch.Tensor) and all(type(n) is int for n in example.shape):
            return  # it has no symbol to solve for
        pairs = zip(
            pytree.tree_leaves(node.meta.get("val")), pytree.tree_leaves(value), strict=False
        )
        for fake, real in pairs:
            if node.op != "output" and not isinstance(real, Missing):
                _solve_sizes(fake, real, self.sizes)

    def at(self, node: fx.Node) -> "Reference":
        """The node's inputs and its result, kept while the pass goes on."""
        kept = copy.copy(self)
        kept.values = {each.name: self.values[each.name] for each in (node, *node.all_input_nodes)}
        return kept

    def arguments(self, node: fx.Node) -> tuple[Any, Any]:
        return _arguments(node, self.values)

    def compute(self, node: fx.Node) -> Any:
        if node.op == "placeholder":
            value = self._inputs[node.name]
            return value.detach() if isinstance(value, torch.Tensor) else value
        if node.op == "get_attr":
            return getattr(self._graph.module, str(node.target))
        if node.op == "output":
            outputs = self.arguments(node)[0][0]
            return [outputs[position] for position in self._graph.returned]
        for source in node.all_input_nodes:
            if isinstance(self.values[source.name], Missing):
                return self.values[source.name]
        if reason := self._refuse(node, self.sizes):
            return Missing(reason)
        try:
            result = self._call(node, self.values)
        except CancelledError:
            raise
        except Exception as error:
            return Missing(f"PyTorch raises at {node.name} ({first_line(error)})")
        inputs = {source.name: self.values[source.name] for source in node.all_input_nodes}
        if unwritten.allocates(node) and isinstance(result, torch.Tensor):
            result, self.unwritten[node.name] = unwritten.settled(result)
        elif node.name not in self.unwritten and not self.unwritten.keys().isdisjoint(inputs):
            mask = unwritten.mask_of(result, inputs, self.unwritten, partial(self._call, node))
            self.unwritten |= {} if mask is None else {node.name: mask}
        return result

    def _call(self, node: fx.Node, values: Mapping[str, Any]) -> Any:
        args, kwargs = _arguments(node, values)
        is_random = node.meta.get(RANDOM, False)
        with torch.no_grad():
            return self._effects.contained(node.target, args, kwargs, is_random=is_random)


def _arguments(node: fx.Node, values: Mapping[str, Any]) -> tuple[Any, Any]:
    args, kwargs = fx.node.map_aggregate(
        (node.args, node.kwargs),
        lambda arg: values[arg.name] if isinstance(arg, fx.Node) else to_cpu(arg),
    )
    return args, kwargs


def unwritten_elements(graph: TorchGraph, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """`Reference.unwritten` for these values of the placeholders. Most graphs need no run."""
    reference = Reference(graph, inputs, lambda *_: None, {})
    if any(map(unwritten.allocates, graph.nodes)):
        reference.results()
    return reference.unwritten


def input_sizes(graph: TorchGraph, inputs: Mapping[str, Any]) -> Assignment:
    """The dynamic dimensions' values for these inputs."""
    sizes: Assignment = {}
    for node in graph.nodes:
        if node.op == "placeholder" and node_type(node).dtype != "None":
            _solve_sizes(node.meta["val"], inputs[node.name], sizes)
    return sizes


def _solve_sizes(fake: Any, real: Any, sizes: Assignment) -> None:
    symbolic, concrete = symbolic_type(fake), symbolic_type(real)
    dims = zip(
        (*(symbolic.dims or ()), symbolic.scalar),
        (*(concrete.dims or ()), concrete.scalar),
        strict=False,
    )
    for expr, size in dims:
        if expr is None or size is None or len(unknown := expr.free_symbols - sizes.keys()) != 1:
            continue
        (symbol,) = unknown
        # A derived Dim is linear in its root.
        known = expr.xreplace(sizes)
        if known.is_polynomial(symbol) and (slope := known.diff(symbol)).is_Integer and slope:
            sizes[symbol] = sympy.floor((size - known.xreplace({symbol: sympy.S.Zero})) / slope)
