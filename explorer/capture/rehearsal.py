"""Runs a graph that may write in place, and notes each node's type, memory and writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch.multiprocessing.reductions import StorageWeakRef

from explorer.capture.callees import Placement
from explorer.capture.graph import is_aten
from explorer.capture.internals import OpOverload, TorchDispatchMode, pytree, write_count

AtenCall = tuple[OpOverload, Any, Any]


@dataclass
class Seen:
    """What one node did. `value` has meta tensors in place of real ones."""

    value: Any
    storage: StorageWeakRef | None = None  # equal for all that share their memory
    placement: Placement | None = None
    written: fx.Node | None = None  # the argument that it wrote into
    changed: list[fx.Node] = field(default_factory=list)  # other views, still in use, that saw it
    is_random: bool = False
    aten: AtenCall | None = None  # the one ATen op that it came to, with nodes for its tensors

    def shares(self, other: "Seen") -> bool:
        return None not in (self.placement, other.placement) and self.storage == other.storage


class Calls(TorchDispatchMode):
    """Notes the ATen ops that are run, and whether one drew random numbers."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.made: list[tuple[AtenCall, Any]] = []
        self.drew = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Attention has the tag even without dropout, and the state also moves with a cell's draws.
        state = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in func.tags else None
        result = func(*args, **(kwargs or {}))
        self.drew |= state is not None and not torch.equal(state, torch.get_rng_state())
        self.made.append(((func, args, kwargs or {}), result))
        return result


def rehearse(graph: fx.Graph, inputs: Mapping[str, Any]) -> dict[fx.Node, Seen]:
    seen: dict[fx.Node, Seen] = {}
    live: dict[fx.Node, Any] = {}
    waiting = {node: set(node.users) for node in graph.nodes}
    with torch.no_grad():
        for node in graph.nodes:
            if node.op == "output":
                break
            if node.op == "placeholder":
                value, entry = inputs[node.name].detach().clone(), Seen(None)
            else:
                value, entry = _run(node, live, seen)
            entry.value = pytree.tree_map_only(torch.Tensor, _as_meta, value)
            if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                entry.storage = StorageWeakRef(value.untyped_storage())  # type: ignore[no-untyped-call]
                entry.placement = Placement.of(value)
            seen[node], live[node] = entry, value
            for other in (*node.all_input_nodes, node):
                waiting[other].discard(node)
                if not waiting[other]:
                    del live[other]
    return seen


def _run(node: fx.Node, live: dict[fx.Node, Any], seen: dict[fx.Node, Seen]) -> tuple[Any, Seen]:
    target = node.kwargs.get("out", node.args[0] if node.args else None)
    target = target if isinstance(target, fx.Node) and seen[target].placement else None
    version = write_count(live[target]) if target else None
    others = [n for n in live if target and n is not target and seen[n].shares(seen[target])]
    before = {other: live[other].clone() for other in others if _may_write(node)}
    args, kwargs = fx.map_arg((node.args, node.kwargs), live.__getitem__)
    assert callable(node.target)
    with Calls() as calls:
        value = node.target(*args, **kwargs)
    entry = Seen(None, is_random=calls.drew)
    entry.aten = None if is_aten(node) else _only_call(calls.made, node, live, value)
    if target and write_count(live[target]) != version:
        entry.written, value = target, live[target]
        entry.changed = [n for n in others if n not in before or not _same(before[n], live[n])]
    return value, entry


def _only_call(
    made: list[tuple[AtenCall, Any]], node: fx.Node, live: dict[fx.Node, Any], value: Any
) -> AtenCall | None:
    if len(made) != 1 or made[0][1] is not value:
        return None
    op, args, kwargs = made[0][0]
    nodes = {id(live[source]): source for source in node.all_input_nodes}
    tensors = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    if {id(tensor) for tensor in tensors} != nodes.keys():
        return None
    args, kwargs = pytree.tree_map_only(torch.Tensor, lambda x: nodes[id(x)], (args, kwargs))
    return op, args, kwargs


def _may_write(node: fx.Node) -> bool:
    """A guess that only saves copies: any other write counts as changing every view."""
    name = getattr(node.target, "__name__", "").partition(".")[0]
    return name.endswith("_") or name == "setitem" or name in ("iadd", "isub", "imul", "itruediv")


def _same(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())


def _as_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")
