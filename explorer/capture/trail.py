"""The course that one eager run takes: its torch calls, and what Python reads from tensors."""

import itertools
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from explorer.capture.internals import pytree
from explorer.capture.sources import caller_source
from explorer.report.model import Source

_READS = frozenset(
    [
        "item",
        "tolist",
        "numpy",
        "__array__",
        "__bool__",
        "__int__",
        "__float__",
        "__index__",
        "__len__",
        "__contains__",
        "equal",
        "allclose",
        "is_nonzero",
    ]
)

_SELECTING = [
    "nonzero",
    "argwhere",
    "masked_select",
    "unique",
    "unique_consecutive",
    "bincount",
    "nms",
]
_OF_A_TENSOR = ["repeat_interleave", "narrow", "topk", "tensor_split"]
_TAKING_SIZES = [*_OF_A_TENSOR, "arange", "zeros", "ones"]
_MASKS = torch.bool, torch.uint8


@dataclass(frozen=True)
class Step:
    name: str  # "topk", "__int__"
    source: Source | None
    seen: Any  # what Python read, or else the shape of the result
    is_sized_by_data: bool = False

    @property
    def is_read(self) -> bool:
        return self.name in _READS

    @property
    def is_number(self) -> bool:
        return self.is_read and self.seen not in ("True", "False")


class Trail(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._outermost = sys._getframe(1)
        self._made = WeakValueDictionary[int, torch.Tensor]()
        self.steps: list[Step] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if torch.compiler.is_compiling():  # as `torch.cond` does even in eager mode
            return result
        name = getattr(func, "__name__", "")
        first = result[0] if isinstance(result, tuple) and result else result
        tensor = args[0] if name == "__setitem__" else first
        if name in _READS:
            self.steps.append(Step(name, caller_source(self._outermost), _kept(result)))
        elif isinstance(tensor, torch.Tensor) and name != "__get__" and not tensor.is_nested:
            self._made[len(self.steps)] = tensor
            source = caller_source(self._outermost)
            self.steps.append(Step(name, source, _sizes(name, args, tensor), _selects(name, args)))
        return result

    def maker_of(self, value: Any) -> Source | None:
        """The last call that gave this tensor, or wrote into it."""
        found = [number for number, tensor in self._made.items() if tensor is value]
        return self.steps[max(found)].source if found else None


def _sizes(name: str, args: Any, result: torch.Tensor) -> tuple[int, ...]:
    """A write has no result that tells how many hits its mask has."""
    parts = pytree.tree_leaves(args[1]) if name == "__setitem__" else ()
    masks = (each for each in parts if torch.is_tensor(each) and each.dtype in _MASKS)
    return *result.shape, *(int(mask.count_nonzero()) for mask in masks)


def _selects(name: str, args: Any) -> bool:
    if name in ("__getitem__", "__setitem__"):
        parts = pytree.tree_leaves(args[1])
        bounds = [end for s in parts if isinstance(s, slice) for end in (s.start, s.stop, s.step)]
        masks = (each.dtype in _MASKS for each in parts if torch.is_tensor(each))
        return any(masks) or any(map(torch.is_tensor, bounds))
    if name in _TAKING_SIZES:
        return any(map(torch.is_tensor, pytree.tree_leaves(args[name in _OF_A_TENSOR :])))
    return name in _SELECTING or (name == "where" and len(args) == 1)


def _kept(read: Any) -> Any:
    """Such that NaN equals NaN."""
    if isinstance(read, np.ndarray | list):
        return zlib.crc32(np.asarray(read).tobytes())
    return repr(read)


def changes(before: list[Step], after: list[Step]) -> Iterator[int]:
    """Where the two saw other things, up to and with the place at which they part."""
    for number, (old, new) in enumerate(itertools.zip_longest(before, after)):
        if old != new:
            yield number
        if not is_same_call(old, new):
            return


def is_same_call(old: Step | None, new: Step | None) -> bool:
    return old is not None and new is not None and (old.name, old.source) == (new.name, new.source)
