"""A tensor as the rules see it: a shape, and elements only if they matter."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from explorer.errors import ExplorerError
from explorer.report.lesson import Span

Array = npt.NDArray[Any]
Sizes = tuple[int, ...]

MOST_ELEMENTS = 50_000_000  # in an index that is computed or made up
MOST_AXES = 24

_NUMPY_FLOATS = "torch.float16", "torch.float32", "torch.float64"


@dataclass(frozen=True, eq=False)
class Operand:
    name: str  # as written: "p", "p[:, None]", "[2, 0]"
    shape: Sizes
    dtype: str
    values: Array | None = None  # None for data whose elements are just numbered
    made_up: frozenset[str] = frozenset()  # the operands with example values that it comes from
    span: Span | None = None
    is_number: bool = False  # a Python number, as opposed to a 0-d tensor
    length_from_data: bool = False  # its first axis has a place for each True of some mask

    @property
    def is_mask(self) -> bool:
        return self.dtype in ("bool", "uint8")

    @property
    def is_integer(self) -> bool:
        return self.dtype.startswith(("int", "uint"))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def array(self) -> Array:
        if self.values is not None:
            return self.values
        check_size(self.name, self.shape)
        return np.arange(self.size).reshape(self.shape)


def check_size(name: str, shape: Sizes, limit: int = MOST_ELEMENTS) -> None:
    if math.prod(shape) > limit:
        raise ExplorerError(
            f"{name} would have {math.prod(shape):,} elements, and a lesson computes at most "
            f"{limit:,}. Use smaller shapes."
        )


def read_operand(name: str, given: Any) -> Operand:
    """A tuple is a shape, with an empty dtype. A tensor on the meta device has no values."""
    if isinstance(given, tuple):
        whole = all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in given)
        if not whole or min(given, default=0) < 0:
            raise ExplorerError(
                f"{name}={given!r} is read as a shape, so its sizes must be whole and not "
                "negative. For elements, use a list."
            )
        operand = Operand(name, tuple(map(int, given)), "")
    elif hasattr(given, "is_meta"):
        dtype = str(given.dtype).removeprefix("torch.")
        operand = Operand(name, tuple(given.shape), dtype, _tensor_elements(given))
    else:
        operand = from_elements(name, given)
    if len(operand.shape) > MOST_AXES or math.prod(n or 1 for n in operand.shape) >= 2**62:
        raise ExplorerError(f"{name} is too large: at most {MOST_AXES} axes and 2**62 elements.")
    return operand


def _tensor_elements(tensor: Any) -> Array | None:
    """None if there are none, or if large data would have to be copied just to label cells."""
    in_numpy = (
        tensor.device.type == "cpu"
        and not tensor.is_sparse
        and (not tensor.is_floating_point() or str(tensor.dtype) in _NUMPY_FLOATS)
    )
    if tensor.is_meta or (not in_numpy and tensor.is_floating_point() and tensor.numel() > 10**6):
        return None
    converted = tensor.double() if tensor.is_floating_point() and not in_numpy else tensor
    return np.asarray(converted.to_dense().numpy(force=True))


def from_elements(name: str, elements: Any) -> Operand:
    try:
        values = np.asarray(elements)
    except (ValueError, TypeError, RuntimeError):
        raise ExplorerError(
            f"{name} is not a tensor: its rows differ in length, or are no plain numbers."
        ) from None
    if values.dtype.kind not in "biufc":
        raise ExplorerError(
            f"{name} must be a tensor, an array, a list of numbers that fit in 64 bits, or a tuple "
            "for a shape."
        )
    is_number = isinstance(elements, int | float | np.number)
    is_empty_list = isinstance(elements, list | range) and values.size == 0
    if is_empty_list or (is_number and values.dtype.kind in "iu"):
        values = values.astype(np.int64)
    return Operand(name, values.shape, values.dtype.name, values, is_number=is_number)
