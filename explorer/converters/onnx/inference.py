"""ONNX's own shape inference, for one op at a time on inputs of PyTorch's types."""

from collections.abc import Iterable
from typing import Any

import onnx
import onnx_ir as ir
from torch import fx

from explorer.capture.graph import SymbolicDim, SymbolicType, node_type
from explorer.capture.symbols import data_dependent
from explorer.converters.onnx import exporter
from explorer.converters.onnx.pieces import Piece
from explorer.converters.onnx.protos import read_type


def infer(piece: Piece, like: onnx.ModelProto, results: list[fx.Node]) -> dict[str, SymbolicType]:
    """The type of each value in the piece. Raises `InferenceError` if its nodes do not fit."""
    model = piece.model(like)
    try:
        inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    except onnx.shape_inference.InferenceError:
        # Following the values of sizes is optional, and so may not be what rejects a model.
        inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    graph = inferred.graph
    types = {value.name: value.type for value in (*graph.input, *graph.value_info)}
    types |= {name: out.type for name, out in zip(piece.results, graph.output, strict=True)}
    sizes = _sizes_of(piece.inputs.values())
    for name, result in zip(piece.results, results, strict=True):
        # Where only the data can tell, ONNX makes up a name just as PyTorch does.
        dims = types[name].tensor_type.shape.dim
        for dim, size in zip(dims, node_type(result).dims or (), strict=False):
            is_new = size is not None and size.is_Symbol and size not in sizes.values()
            if dim.dim_param and is_new and data_dependent(size):
                sizes.setdefault(dim.dim_param, size)
    return {name: read_type(each, sizes) for name, each in types.items()}


def declared_type(node: fx.Node) -> SymbolicType:
    """What the model's signature says of an input."""
    return read_type(_stamp(node), _sizes_of([node]))


def _stamp(node: fx.Node) -> Any:
    return ir.serde.serialize_value(exporter.value_like(node.name, node.meta["val"])).type


def _sizes_of(nodes: Iterable[fx.Node]) -> dict[str, SymbolicDim]:
    """PyTorch's sizes by their names in ONNX."""
    return {
        dim.dim_param: size
        for node in nodes
        for dim, size in zip(
            _stamp(node).tensor_type.shape.dim, node_type(node).dims or (), strict=False
        )
        if dim.dim_param
    }
