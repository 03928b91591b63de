"""Runs PyTorch's decompositions, and mends what they lose: lines, and attention's strides."""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import fx
from torch.export import ExportedProgram

from explorer.capture import internals

Table = dict[Any, Any]

_ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default


def decompose(exported: ExportedProgram, table: Table | None) -> ExportedProgram:
    """None is PyTorch's default table."""
    values = internals.pytree.tree_leaves([node.meta.get("val") for node in exported.graph.nodes])
    devices = {value.device.type for value in values if isinstance(value, torch.Tensor)}
    with internals.sparing_overrides(devices), _without_collections(), _node_by_node_in_blocks():
        return exported.run_decompositions(table)  # type: ignore[no-any-return]


def nodes_by_name(graph: fx.Graph) -> dict[str, fx.Node]:
    """Those that a decomposed node's history may name. Decomposing inlines the blocks."""
    nodes = {node.name: node for node in graph.nodes}
    for node in graph.nodes:
        if node.target in internals.block_ops():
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
        for kind in map(type, internals.block_ops()):
            undo.enter_context(mock.patch.object(kind, "__call__", interpreting(kind.__call__)))
        yield


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Thousands of overridden ops outlive a young generation, and bring on full collections."""
    with contextlib.ExitStack() as undo:
        if gc.isenabled():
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
        return internals.laid_out_like(result, query), rest

    return {**table, _ATTENTION: attention}
