"""Searches and rewrites the IR of TVM 0.25 and newer, and spells PyTorch's sizes in it."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sympy
import torch
import tvm
import tvm_ffi
from tvm import relax, tirx

from explorer.capture.graph import expression
from explorer.converters.intercepting import leaves

SIZE_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    **dict.fromkeys(["FloorDiv", "CleanDiv"], operator.floordiv),
    **dict.fromkeys(["Mod", "PythonMod"], operator.mod),
    "Min": tirx.min,
    "Max": tirx.max,
}
"""By the name of sympy's class."""


def find(kind: Any, root: Any) -> list[Any]:
    """The objects of this kind, within IR or nested lists that hold some."""
    found: list[Any] = []
    tvm_ffi.structural_walk(leaves(root, tvm_ffi.Object), (kind, found.append))
    return found


def variables(root: Any) -> list[Any]:
    return list(dict.fromkeys(find(tvm.ir.Var, root)))


def substituted(root: Any, replacements: Mapping[Any, Any]) -> Any:
    return tvm_ffi.structural_map(root, (tvm.ir.Var, lambda v: replacements.get(v, v)))


def symbolic_sizes(example: Any, value: Any) -> Iterator[tuple[sympy.Expr, Any]]:
    """Each in PyTorch's `example`, with TVM's expression for it in the `value` that it became."""
    shape = getattr(getattr(value, "ty", None), "shape", None)
    pairs = [(example, value)]
    if isinstance(example, torch.Tensor) and isinstance(shape, relax.ShapeExpr):
        pairs = [*zip(example.shape, shape.values, strict=False)] * (example.ndim == len(shape))
    for size, found in pairs:
        if isinstance(size, torch.SymInt) and tvm.ir.is_prim_expr(found):
            yield expression(size), found
