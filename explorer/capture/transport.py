"""Carries a graph to another process, with the symbolic type of every node and no weights.

`torch.export.save` would need the user's custom ops and pytree types in that process too, and
cannot hold a traced graph.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch import fx
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.passes.shape_prop import TensorMetadata

from explorer.capture import internals
from explorer.capture.graph import FOLDED, TorchGraph
from explorer.capture.internals import (
    FakeTensor,
    FakeTensorMode,
    HigherOrderOperator,
    OpOverload,
    pytree,
)

_DESCRIBED = "has_tensor_meta"
SYMBOLIC: dict[Any, type] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


@dataclass(frozen=True)
class NodeName:
    name: str


@dataclass(frozen=True)
class _Operator:
    path: str  # under torch.ops
    schema: str | None


@dataclass(frozen=True)
class _Tensor:
    sizes: list[Any]
    strides: list[Any]
    dtype: torch.dtype


@dataclass(frozen=True)
class _Scalar:
    written: sympy.Basic
    expr: sympy.Basic
    kind: type


@dataclass(frozen=True)
class PackedNode:
    name: str
    op: str
    target: Any
    args: Any
    kwargs: Any
    meta: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Module:
    nodes: list[PackedNode]
    attributes: dict[str, Any]  # the bodies of higher-order ops, and constants within those


@dataclass(frozen=True)
class PackedGraph:
    module: _Module
    weights: dict[str, str]
    returned: list[int]
    ranges: dict[sympy.Expr, Any]
    example: dict[sympy.Symbol, sympy.Integer]
    writes: dict[str, int]


def pack(graph: TorchGraph, example: dict[sympy.Symbol, sympy.Integer]) -> PackedGraph:
    module = _pack_module(graph.module)
    return PackedGraph(module, graph.weights, graph.returned, graph.ranges, example, graph.writes)


def _pack_module(module: fx.GraphModule) -> _Module:
    nodes = []
    for node in module.graph.nodes:
        args, kwargs = fx.node.map_aggregate((node.args, node.kwargs), _pack_value)
        meta = {
            "val": pytree.tree_map(_pack_value, node.meta.get("val")),
            "original_aten": str(node.meta.get("original_aten", "")),
            _DESCRIBED: isinstance(node.meta.get("tensor_meta"), TensorMetadata),
            FOLDED: node.meta.get(FOLDED, False),
        }
        nodes.append(PackedNode(node.name, node.op, _pack_value(node.target), args, kwargs, meta))
    attributes = {}
    for node in module.graph.find_nodes(op="get_attr"):
        value = operator.attrgetter(node.target)(module)
        attributes[node.target] = (
            _pack_module(value) if isinstance(value, fx.GraphModule) else value
        )
    return _Module(nodes, attributes)


def _pack_value(value: Any) -> Any:
    if isinstance(value, fx.Node):
        return NodeName(value.name)
    if isinstance(value, OpOverload):
        return _Operator(str(value), str(internals.schema(value)))
    if isinstance(value, HigherOrderOperator):
        return _Operator(f"higher_order.{value.__name__}", None)
    if isinstance(value, torch.Tensor):
        strides = value.stride() if value.layout == torch.strided else [0] * value.ndim
        return _Tensor([*map(_pack_value, value.shape)], [*map(_pack_value, strides)], value.dtype)
    if type(value) in SYMBOLIC:
        # As first written: importers treat a size that export fixed later as a symbol still.
        return _Scalar(internals.as_first_written(value), value.node.expr, type(value))
    return value


def unpack(packed: PackedGraph) -> TorchGraph:
    module = _Unpacker(packed).module(packed.module)
    return TorchGraph(module, packed.weights, packed.returned, packed.ranges, writes=packed.writes)


def rebuilt(packed: list[PackedNode], restore: Callable[[Any], Any] = lambda x: x) -> fx.Graph:
    graph = fx.Graph()
    nodes: dict[str, fx.Node] = {}

    def argument(value: Any) -> Any:
        return nodes[value.name] if isinstance(value, NodeName) else restore(value)

    for entry in packed:
        args, kwargs = fx.node.map_aggregate((entry.args, entry.kwargs), argument)
        node = graph.create_node(entry.op, restore(entry.target), args, kwargs, entry.name)
        node.name = entry.name  # fx renames what shadows a builtin, such as `input`
        node.meta = {key: pytree.tree_map(restore, value) for key, value in entry.meta.items()}
        nodes[entry.name] = node
    return graph


class _Unpacker:
    def __init__(self, packed: PackedGraph) -> None:
        self._env = ShapeEnv()
        self._mode = FakeTensorMode(shape_env=self._env)
        self._ranges = packed.ranges
        for symbol, value in packed.example.items():
            internals.set_example_size(self._env, symbol, int(value))

    def module(self, packed: _Module) -> fx.GraphModule:
        graph = rebuilt(packed.nodes, self._value)
        for node in graph.nodes:
            if node.meta.pop(_DESCRIBED):
                describe_tensor(node)
        attributes = {
            name: self.module(value) if isinstance(value, _Module) else value
            for name, value in packed.attributes.items()
        }
        return fx.GraphModule(attributes, graph)

    def _value(self, value: Any) -> Any:
        if isinstance(value, _Operator):
            return _operator(value)
        if isinstance(value, _Scalar):
            return self._scalar(value)
        if isinstance(value, _Tensor):
            sizes, strides = ([*map(self._value, part)] for part in (value.sizes, value.strides))
            meta = torch.empty_strided(sizes, strides, dtype=value.dtype, device="meta")
            return FakeTensor(self._mode, meta, torch.device("cpu"))
        return value

    def _scalar(self, scalar: _Scalar) -> Any:
        expr = scalar.expr
        if scalar.written.is_Symbol and expr.is_Integer:
            self._env.replacements[scalar.written] = expr
            expr = scalar.written
        for symbol in expr.free_symbols - self._env.var_to_range.keys():
            internals.set_range(self._env, symbol, self._ranges.get(symbol))
        return scalar.kind(SymNode(expr, self._env, SYMBOLIC[scalar.kind], None))


def describe_tensor(node: fx.Node) -> None:
    if isinstance(value := node.meta["val"], torch.Tensor) and "tensor_meta" not in node.meta:
        node.meta["tensor_meta"] = TensorMetadata(
            value.shape, value.dtype, False, value.stride(), None, False, {}
        )


def _operator(op: _Operator) -> Any:
    find = operator.attrgetter(op.path)
    try:
        return find(torch.ops)
    except AttributeError:
        if op.schema is None:
            raise
    # The user's custom op. A converter needs only its name and schema, never its kernel.
    name, bracket, signature = op.schema.partition("(")
    torch.library.define(name, bracket + signature)
    return find(torch.ops)
