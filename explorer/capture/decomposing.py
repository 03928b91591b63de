"""Runs PyTorch's decompositions, and mends what they lose: lines, and attention's strides."""

import contextlib
import functools
import gc
import typing
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import fx
from torch._export import utils as export_utils
from torch._higher_order_ops import wrap
from torch._prims_common import compute_elementwise_output_logical_to_physical_perm, invert_perm
from torch.export import ExportedProgram

Table = dict[Any, Any]

_ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default
# What export makes of `with torch.no_grad():` and `with torch.autocast(...):`.
_BLOCKS = wrap.wrap_with_set_grad_enabled, wrap.wrap_with_autocast
_LISTING = "_materialize_cpp_cia_ops"  # it lists all ops, again for each namespace


def decompose(exported: ExportedProgram, table: Table | None) -> ExportedProgram:
    """None is PyTorch's default table."""
    with _less_overhead(), _node_by_node_in_blocks():
        return exported.run_decompositions(table)  # type: ignore[no-any-return]


def nodes_by_name(graph: fx.Graph) -> dict[str, fx.Node]:
    """Those that a decomposed node's history may name. Decomposing inlines the blocks."""
    nodes = {node.name: node for node in graph.nodes}
    for node in graph.nodes:
        if node.target in _BLOCKS:
            body = next(source for source in node.all_input_nodes if source.op == "get_attr")
            inner = nodes_by_name(getattr(graph.owning_module, body.target).graph)
            nodes |= {name: each for name, each in inner.items() if each.op == "call_function"}
    return nodes


@contextlib.contextmanager
def _node_by_node_in_blocks() -> Iterator[None]:
    """A block's body is called as a whole, and its ops would lose their lines and modules."""

    def interpreting(call: Any) -> Any:
        def interpreted(*args: Any, **kwargs: Any) -> Any:
            given = (fx.Interpreter(a).run if isinstance(a, fx.GraphModule) else a for a in args)
            return call(*given, **kwargs)

        return interpreted

    with contextlib.ExitStack() as undo:
        for kind in map(type, _BLOCKS):
            undo.enter_context(mock.patch.object(kind, "__call__", interpreting(kind.__call__)))
        yield


@contextlib.contextmanager
def _less_overhead() -> Iterator[None]:
    """Each decomposition first overrides every composite op, in most of a small program's time."""
    with contextlib.ExitStack() as undo:
        # Both names are private. A torch without them is only slower.
        if listing := getattr(export_utils, _LISTING, None):
            undo.enter_context(mock.patch.object(export_utils, _LISTING, functools.cache(listing)))
        if hasattr(torch._ops, "Callable"):
            # Each override evaluates an annotation, which only this `Callable` caches.
            undo.enter_context(mock.patch.object(torch._ops, "Callable", typing.Callable))
        if gc.isenabled():
            # Thousands of overrides outlive a young generation, and bring on full collections.
            undo.callback(gc.enable)
            gc.disable()
        yield


def with_attention_as_traced(table: Table) -> Table:
    """The kernel lays its result out like the query, and PyTorch's rule in another way.

    A `contiguous()` that had nothing to do is not in the graph, so a later `view` fails.
    """
    if (usual := table.get(_ATTENTION)) is None:
        return table

    def attention(query: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        result, rest = usual(query, *args, **kwargs)
        order, _ = compute_elementwise_output_logical_to_physical_perm(query)
        return result.permute(order).contiguous().permute(invert_perm(order)), rest  # type: ignore[no-untyped-call]

    return {**table, _ATTENTION: attention}
