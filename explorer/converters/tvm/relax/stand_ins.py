"""Values of PyTorch's type that take the place of a node that TVM got wrong."""

import functools
import re
from typing import Any

import sympy
import torch
import tvm
from tvm import relax, tirx

from explorer.capture.graph import dtype_name, expression
from explorer.converters.tvm.expressions import SIZE_OPERATIONS, symbolic_sizes, variables
from explorer.converters.tvm.relax.older import scalar_type

FUNCTION = "explorer.stand_in"

_DTYPES = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)")


def can_stand_in(value: Any) -> bool:
    return not isinstance(value, torch.Tensor) or bool(_DTYPES.fullmatch(dtype_name(value.dtype)))


class StandIns:
    """Reuses TVM's variable for a size wherever it has one, so that shapes still combine."""

    def __init__(self, builder: relax.BlockBuilder, inputs: list[relax.Var]) -> None:
        self._builder = builder
        self._sizes = {size.name: size for size in variables([each.ty for each in inputs])}

    def learn(self, example: Any, value: Any) -> None:
        """Note which of TVM's variables hold the data-dependent sizes in PyTorch's `example`."""
        for size, dim in symbolic_sizes(example, value):
            if tvm.ir.is_prim_var(dim):
                self._sizes.setdefault(str(size), dim)

    def emit(self, example: Any) -> Any:
        if isinstance(example, list | tuple):
            return [self.emit(part) for part in example]
        if not can_stand_in(example):
            return self._unknown(relax.AnyType())
        if isinstance(example, torch.Tensor):
            dims = [self._size(expression(size)) for size in example.shape]
            return self._unknown(relax.TensorType(dims, dtype_name(example.dtype)))
        if isinstance(example, torch.SymInt):
            return self._size(expression(example))
        if isinstance(example, torch.SymFloat):
            return self._unknown(relax.TensorType((), "float32"))  # as the importer has `item()`
        if isinstance(example, torch.SymBool):
            return self._unknown(scalar_type()("bool"))
        return example

    def _unknown(self, ty: tvm.ir.Type) -> relax.Var:
        return self._builder.emit(relax.call_pure_packed(FUNCTION, ty_args=ty), "stand_in")

    def _size(self, expr: sympy.Expr) -> Any:
        if expr.is_Integer:
            return tirx.IntImm("int64", int(expr))
        name = str(expr)
        if name not in self._sizes:
            if operation := SIZE_OPERATIONS.get(type(expr).__name__):
                return functools.reduce(operation, map(self._size, expr.args))
            size = self._sizes[name] = tirx.Var(name if expr.is_Symbol else "size", "int64")
            unknown = relax.call_pure_packed(FUNCTION, ty_args=relax.ShapeType(ndim=1))
            self._builder.match_cast(
                self._builder.emit(unknown, "stand_in"), relax.ShapeType([size]), "stand_in"
            )
        return self._sizes[name]
