"""Reads ONNX's protocol buffers. It needs nothing of the exporter's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import onnx
import sympy

from explorer.capture.graph import SymbolicDim, SymbolicType

_DTYPES = {"undefined": None, "float": "float32", "double": "float64"}


def dtype_of(code: int) -> str | None:
    """By torch's name for it."""
    name = str(onnx.TensorProto.DataType.Name(code)).lower().replace("float8", "float8_")
    return _DTYPES.get(name, name)


def read_type(type_: onnx.TypeProto, sizes: Mapping[str, SymbolicDim]) -> SymbolicType:
    if type_.HasField("sequence_type"):
        return SymbolicType(None, "sequence", is_tensor=False)
    tensor = type_.tensor_type
    dims = tuple(
        sympy.Integer(dim.dim_value) if dim.HasField("dim_value") else sizes.get(dim.dim_param)
        for dim in tensor.shape.dim
    )
    return SymbolicType(dims if tensor.HasField("shape") else None, dtype_of(tensor.elem_type))


def constant_type(tensor: onnx.TensorProto) -> SymbolicType:
    return read_type(onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims), {})


def names_used(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and all that its branches name, whether their own or not."""
    yield from node.input
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from (output.name for output in attribute.g.output)
            for inner in attribute.g.node:
                yield from names_used(inner)


def remove_stamps(graph: onnx.GraphProto) -> None:
    """The exporter writes PyTorch's shapes on its values, and inference would only repeat them."""
    del graph.value_info[:]
    for output in graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                remove_stamps(attribute.g)
