"""Translates between Relay's types and symbolic ones."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
import tvm
from tvm import relay

from explorer.capture.graph import SymbolicType

_NUMBERS: dict[str | None, str] = {"int": "int64", "bool": "bool"}


def relay_type(expected: SymbolicType) -> Any:
    if not expected.is_tensor:
        return relay.TensorType((), _NUMBERS.get(expected.dtype, "float32"))
    dims = [int(d) if d is not None and d.is_Integer else relay.Any() for d in expected.dims or ()]
    return relay.TensorType(dims, expected.dtype)


def type_text(inferred: Any) -> str:
    """As Relay's own text has it. `str` gives a tuple's type in TVMScript instead."""
    if not isinstance(inferred, relay.TupleType):
        return str(inferred)
    return f"({', '.join(map(type_text, inferred.fields))}{',' * (len(inferred.fields) == 1)})"


class TypeReader:
    def __init__(self, infer_type: Callable[[Any], Any]) -> None:
        self.infer_type = infer_type
        self._numbers = itertools.count()

    def of_value(self, value: Any) -> list[SymbolicType]:
        if isinstance(value, list):
            return [self.of_value(part)[0] for part in value]
        if isinstance(value, int | float | np.ndarray | np.generic):
            # The frontend keeps a 0-d constant as a number, which takes its user's dtype.
            return [SymbolicType(tuple(map(sympy.Integer, np.shape(value))), None)]
        if not isinstance(value, relay.Expr):
            return [SymbolicType(None, type(value).__name__, is_tensor=False)]
        inferred = self.infer_type(value)
        fields = inferred.fields if isinstance(inferred, relay.TupleType) else [inferred]
        return [self._of_type(field) for field in fields]

    def _of_type(self, inferred: Any) -> SymbolicType:
        if not isinstance(inferred, relay.TensorType):
            return SymbolicType(None, type(inferred).__name__, is_tensor=False)
        return SymbolicType(tuple(map(self._dim, inferred.shape)), str(inferred.dtype))

    def _dim(self, dim: Any) -> sympy.Expr:
        """Relay never says that two of its `?` are equal, so each is a symbol of its own."""
        if isinstance(dim, tvm.tir.IntImm):
            return sympy.Integer(dim.value)
        return sympy.Symbol(f"any{next(self._numbers)}", integer=True)
