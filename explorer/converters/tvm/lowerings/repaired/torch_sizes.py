"""Finds the Relax expression for a size that PyTorch has inferred."""

import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sympy
import torch
import tvm
from torch import fx
from tvm import relax

from explorer.capture.graph import expression
from explorer.converters.tvm.lowerings.repaired import sizes
from explorer.converters.tvm.lowerings.repaired.sizes import Size

_OPERATIONS: dict[str, Callable[[Size, Size], Size]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Min": sizes.smaller,
    "Max": sizes.larger,
}


def translate(size: sympy.Expr, converted: Mapping[fx.Node, Any]) -> Size | None:
    """None if it depends on data in a way that none of the `converted` nodes does."""
    if size.is_Integer:
        return int(size)
    for known, found in _sizes(converted):
        if known == size:
            return sizes.plain(found)
    if size.is_Pow and size.exp.is_Integer and size.exp > 0:
        operation, operands = operator.mul, [size.base] * int(size.exp)
    else:
        operation, operands = _OPERATIONS.get(type(size).__name__), size.args  # type: ignore[assignment]
    parts = [translate(operand, converted) for operand in operands]
    if operation is None or any(part is None for part in parts):
        return None
    return sizes.simplified(functools.reduce(operation, parts))


def _sizes(converted: Mapping[fx.Node, Any]) -> Iterator[tuple[sympy.Expr, Any]]:
    for node, value in converted.items():
        example = node.meta.get("val")
        if isinstance(example, torch.SymInt) and tvm.ir.is_prim_expr(value):
            yield expression(example), value
        shape = getattr(getattr(value, "ty", None), "shape", None)
        is_tensor = isinstance(example, torch.Tensor) and isinstance(shape, relax.ShapeExpr)
        if is_tensor and example.ndim == len(shape):  # type: ignore[union-attr,arg-type]
            for size, found in zip(example.shape, shape.values, strict=True):  # type: ignore[union-attr]
                if isinstance(size, torch.SymInt):
                    yield expression(size), found
