"""Finds the Relax expression for a size that PyTorch has inferred."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import sympy
from torch import fx

from explorer.converters.tvm.expressions import SIZE_OPERATIONS, symbolic_sizes
from explorer.converters.tvm.lowerings.repaired import sizes
from explorer.converters.tvm.lowerings.repaired.sizes import Size


def translate(size: sympy.Expr, converted: Mapping[fx.Node, Any]) -> Size | None:
    """None if it depends on data in a way that none of the `converted` nodes does."""
    if size.is_Integer:
        return int(size)
    for node, value in converted.items():
        for known, found in symbolic_sizes(node.meta.get("val"), value):
            if known == size:
                return sizes.plain(found)
    if size.is_Pow and size.exp.is_Integer and size.exp > 0:
        operation, operands = operator.mul, [size.base] * int(size.exp)
    else:
        operation, operands = SIZE_OPERATIONS.get(type(size).__name__), size.args  # type: ignore[assignment]
    parts = [translate(operand, converted) for operand in operands]
    if operation is None or any(part is None for part in parts):
        return None
    return sizes.simplified(functools.reduce(operation, map(sizes.expression, parts)))
