"""Faulty rules of TVM's Relay frontend, rebuilt from Relax ops so that TVM infers the shapes.

Each is a `custom_convert_map`, and leaves to the stock lowering whatever its rule does not touch.
"""

import sys
from collections.abc import Callable
from typing import Any

from torch import fx
from tvm import relax, tirx

from explorer.converters.tvm.lowerings.stock import Lowering, stock


def _is_mask(index: Any) -> bool:
    return index is not None and str(index.ty.dtype) in ("bool", "uint8")


def _indexing_with(as_index: Callable[[relax.BlockBuilder, Any], Any]) -> Lowering:
    """A lowering of `x[...]` that turns each mask into one integer index."""

    def lower(node: fx.Node, importer: Any) -> Any:
        data, indices = importer.retrieve_args(node)
        if not any(map(_is_mask, indices)):
            return stock(node, importer)
        builder = importer.block_builder
        indices = [as_index(builder, index) if _is_mask(index) else index for index in indices]
        if all(index is not None for index in indices):
            return builder.emit(relax.op.index_tensor(data, indices))
        for axis, index in reversed(list(enumerate(indices))):
            if index is not None:
                data = builder.emit(relax.op.take(data, index, axis=axis))
        return data

    return lower


def _squeezed_coordinates(builder: relax.BlockBuilder, mask: Any) -> Any:
    """Right for a 1-D mask. For others the squeeze does nothing, and (n, rank) is the index."""
    count = tirx.Var("n", "int64")
    found = builder.match_cast(
        builder.emit(relax.op.nonzero(mask)), relax.TensorType((mask.ty.ndim, count), "int64")
    )
    coordinates = builder.emit(relax.op.permute_dims(found))
    return builder.emit(relax.op.squeeze(coordinates, axis=[1]))


def _zeros_and_ones(builder: relax.BlockBuilder, mask: Any) -> Any:
    return builder.emit(relax.op.astype(mask, "int64"))


def _slice_without_step(node: fx.Node, importer: Any) -> Any:
    data, *given = importer.retrieve_args(node)
    axis, start, end, step = given + [0, None, None, 1][len(given) :]
    if isinstance(step, int) and step == 1:
        return stock(node, importer)
    bounds = [0 if start is None else start], [sys.maxsize if end is None else end]
    return importer.block_builder.emit(relax.op.strided_slice(data, [axis], *bounds))


MASK_SQUEEZE = {"index.Tensor": _indexing_with(_squeezed_coordinates)}
MASK_AS_INTEGERS = {"index.Tensor": _indexing_with(_zeros_and_ones)}
STRIDE_DROPPED = {"slice.Tensor": _slice_without_step}
