"""Values of PyTorch's type that take the place of an op that Core ML got wrong."""

from typing import Any

from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import InputSpec, Operation, Var, get_new_symbol, types
from coremltools.converters.mil.mil.input_type import InternalInputType

from explorer.capture.graph import SymbolicDim, SymbolicType

# As Core ML narrows them. "int" and "float" are Python's.
_DTYPES = {
    "bool": types.bool,
    "complex64": types.complex64,
    "float16": types.fp16,
    "int8": types.int8,
    "int16": types.int16,
    "uint8": types.uint8,
    **dict.fromkeys(["int", "int32", "int64"], types.int32),
    **dict.fromkeys(["float", "float32", "float64"], types.fp32),
}


class stand_in(Operation):  # type: ignore[misc]  # MIL prints an op by the name of its class
    input_spec = InputSpec(_type=InternalInputType())

    def type_inference(self) -> Any:
        return self._type.val

    def indented_str(self, *args: Any, **kwargs: Any) -> str:
        """MIL puts a comma before the name even of an op with no operand."""
        return str(super().indented_str(*args, **kwargs)).replace("(, name=", "(name=")


def can_stand_in(expected: SymbolicType) -> bool:
    """MIL can name the short integers, but its frontend widens them, and few ops take them."""
    return not expected.is_tensor or expected.dtype in _DTYPES.keys() - {"int8", "int16", "uint8"}


class StandIns:
    """Reuses MIL's symbol for a size wherever it has one, so that shapes still combine."""

    def __init__(self) -> None:
        self._sizes: dict[SymbolicDim, Any] = {}

    def learn(self, expected: SymbolicType, value: Any) -> None:
        if isinstance(value, Var) and expected.dims and len(expected.dims) == value.rank:
            for dim, size in zip(expected.dims, value.shape, strict=True):
                if dim is not None and types.symbolic.is_symbolic(size):
                    self._sizes.setdefault(dim, size)

    def emit(self, expected: SymbolicType, name: str) -> Any:
        name = f"{name}_stand_in"
        if expected.scalar is not None and expected.scalar.is_Integer:
            return mb.const(val=int(expected.scalar), name=name)  # many ops take only constants
        if expected.dtype == "None":
            return None
        dtype = _DTYPES.get(expected.dtype or "", types.fp32)
        dims = [*map(self._size, expected.dims or ())]
        return mb._add_op(stand_in, _type=types.tensor(dtype, dims) if dims else dtype, name=name)

    def _size(self, dim: SymbolicDim) -> Any:
        if dim is None:
            return get_new_symbol()
        if dim.is_Integer:
            return int(dim)
        if dim not in self._sizes:
            self._sizes[dim] = get_new_symbol()
        return self._sizes[dim]
