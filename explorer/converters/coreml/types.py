"""Reads MIL's variables: their types as the diagnosis takes them, and their values as arrays."""

from typing import Any

import numpy as np
import numpy.typing as npt
import sympy
from coremltools.converters.mil.mil import Var, types

from explorer.capture.graph import SymbolicDim, SymbolicType
from explorer.converters.intercepting import leaves

Array = npt.NDArray[Any]

UNKNOWN = SymbolicType(None, None)

INFINITY = np.float32(3.4e38)
"""What the TorchScript frontend writes for an infinity. The cast to float16 makes it one again."""

_TORCH_NAMES = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}


def variables_in(value: Any) -> list[Any]:
    return leaves(value, Var)


def is_constant(variable: Any) -> bool:
    """Whether MIL has worked out its value while converting."""
    return variable.val is not None


def is_state(variable: Any) -> bool:
    return hasattr(types, "is_state") and bool(types.is_state(variable.sym_type))  # from 8.0


def type_of(value: Any) -> SymbolicType:
    if isinstance(value, list | tuple):
        return SymbolicType(None, "tuple", is_tensor=False)
    if not isinstance(value, Var) or types.is_list(value.sym_type):
        return UNKNOWN
    dtype = types.builtin_to_string(value.dtype)
    has_rank = not types.symbolic.any_variadic(value.shape)
    dims = tuple(map(_dim, value.shape)) if has_rank else None
    return SymbolicType(dims, _TORCH_NAMES.get(dtype, dtype))


def _dim(size: Any) -> SymbolicDim:
    """With plain symbols, since MIL's own can be unpickled only where it is installed."""
    expr = sympy.sympify(size)
    plain = expr.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in expr.free_symbols})
    return plain if plain.free_symbols else sympy.Integer(int(plain))


def as_array(variable: Any, value: Any) -> Array:
    """In the variable's dtype. A lone number takes its rank too: MIL holds some in a (1,)."""
    if hasattr(value, "numpy"):
        value = value.numpy(force=True)
    with np.errstate(all="ignore"):  # float16 may overflow
        array = np.asarray(value).astype(types.nptype_from_builtin(variable.dtype), copy=False)
    return array.reshape((1,) * variable.rank) if array.size == 1 else array
