"""Translates Relax types to symbolic ones."""

import operator
from collections.abc import Callable
from typing import Any

import sympy
import tvm
from tvm import relax
from tvm.ir import prim

from explorer.capture.graph import SymbolicDim, SymbolicType, symbolic_type
from explorer.converters.tvm.relax.older import scalar_type

_NO_LIMIT = 2**62  # a slice's open end is the largest int64


def _smaller(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    return sympy.Min(*([x for x in (a, b) if not (x.is_Integer and x >= _NO_LIMIT)] or [a]))


def _choice(condition: sympy.Basic, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    return sympy.Piecewise((a, condition), (b, True))


_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    prim.Add: operator.add,
    prim.Sub: operator.sub,
    prim.Mul: operator.mul,
    prim.FloorDiv: lambda a, b: sympy.floor(a / b),
    prim.FloorMod: sympy.Mod,
    prim.Min: _smaller,
    prim.Max: sympy.Max,
    prim.LT: sympy.Lt,
    prim.LE: sympy.Le,
    prim.GT: sympy.Gt,
    prim.GE: sympy.Ge,
    prim.EQ: sympy.Eq,
    prim.NE: sympy.Ne,
    prim.And: sympy.And,
    prim.Or: sympy.Or,
}


class TypeReader:
    """Gives each of TVM's size variables one symbol, even where two share a name."""

    def __init__(self) -> None:
        self._symbols: dict[tvm.ir.Var, sympy.Symbol] = {}

    def symbol(self, variable: tvm.ir.Var) -> sympy.Symbol:
        if variable not in self._symbols:
            taken = {symbol.name for symbol in self._symbols.values()}
            name = variable.name if variable.name not in taken else f"{variable.name}#{len(taken)}"
            self._symbols[variable] = sympy.Symbol(name, integer=True)
        return self._symbols[variable]

    def of_value(self, value: Any) -> list[SymbolicType]:
        """The types of whatever a lowering returned."""
        if isinstance(value, list | tuple):
            return [self.of_value(part)[0] for part in value]
        if not isinstance(value, tvm.ir.Expr):
            return [symbolic_type(value)]
        if tvm.ir.is_prim_expr(value) and str(value.ty.dtype).startswith("int"):
            return [SymbolicType(None, "int", is_tensor=False, scalar=self._dim(value))]
        fields = value.ty.fields if isinstance(value.ty, relax.TupleType) else [value.ty]
        return [self._of_type(field) for field in fields]

    def _of_type(self, ty: Any) -> SymbolicType:
        if isinstance(ty, scalar_type()):
            return SymbolicType(None, str(ty.dtype), is_tensor=False)
        if isinstance(ty, relax.AnyType):
            return SymbolicType(None, None)
        if not isinstance(ty, relax.TensorType):
            kind = type(ty).__name__.removesuffix("Type").removesuffix("StructInfo")
            return SymbolicType(None, kind, is_tensor=False)
        dims: tuple[SymbolicDim, ...] | None = None
        if isinstance(ty.shape, relax.ShapeExpr):
            dims = tuple(map(self._dim, ty.shape.values))
        elif ty.ndim >= 0:
            dims = (None,) * ty.ndim
        return SymbolicType(dims, dtype_of(ty))

    def _dim(self, expr: Any) -> SymbolicDim:
        try:
            return self._expression(expr)
        except (NotImplementedError, TypeError, ValueError, ZeroDivisionError):
            return None

    def _expression(self, expr: Any) -> Any:
        if isinstance(expr, prim.IntImm):
            return sympy.Integer(expr.value)
        if isinstance(expr, tvm.ir.Var):
            return self.symbol(expr)
        if isinstance(expr, prim.Cast):
            return self._expression(expr.value)
        if type(expr) in _BINARY:
            return _BINARY[type(expr)](self._expression(expr.a), self._expression(expr.b))
        if isinstance(expr, prim.Select):
            parts = expr.condition, expr.true_value, expr.false_value
            return _choice(*map(self._expression, parts))
        if isinstance(expr, tvm.ir.Call) and expr.op.name.endswith("if_then_else"):
            return _choice(*map(self._expression, expr.args))
        raise NotImplementedError


def dtype_of(ty: relax.TensorType) -> str | None:
    name = "" if ty.dtype is None else str(ty.dtype)
    return None if name in ("", "void") else name
