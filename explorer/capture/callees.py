"""What a node of an fx or TorchScript graph calls, where that is no pure ATen op."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Placement:
    """Where a tensor's elements lie in its storage."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Placement":
        return cls(tuple(tensor.shape), tuple(tensor.stride()), int(tensor.storage_offset()))

    @property
    def end(self) -> int:
        spans = zip(self.shape, self.strides, strict=True)
        return self.offset + 1 + sum(max(size - 1, 0) * stride for size, stride in spans)

    def within(self, storage: torch.Tensor) -> torch.Tensor:
        return storage.as_strided(self.shape, self.strides, self.offset)

    def fill(self, storage: torch.Tensor, values: torch.Tensor) -> None:
        # An expanded axis holds one element many times, which copy_ refuses.
        once = tuple(slice(None) if stride else slice(1) for stride in self.strides)
        self.within(storage)[once].copy_(values[once])


class Callee:
    """A function, method or module under the name that a converter knows it by.

    `sent` takes its place in the worker, which cannot import the user's code.
    """

    def __init__(self, name: str, function: Callable[..., Any], sent: Any = None) -> None:
        self.__name__ = name
        self.function = function
        self.sent = function if sent is None else sent

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __reduce__(self) -> Any:
        return Callee, (self.__name__, self.sent)


@dataclass(frozen=True)
class Method:
    name: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, self.name)(*args, **kwargs)


class Refresh:
    """Gives a tensor as it is after a write into another one that shares its memory."""

    __name__ = "after_write"

    def __init__(self, stale: Placement, written: Placement) -> None:
        self._stale, self._written = stale, written

    def __call__(self, stale: torch.Tensor, written: torch.Tensor) -> torch.Tensor:
        storage = written.new_empty(max(self._stale.end, self._written.end))
        self._stale.fill(storage, stale)
        self._written.fill(storage, written)
        return self._stale.within(storage)


class Write:
    """An in-place op that works on a copy. With `into`, it gives the tensor behind the view."""

    def __init__(self, op: Any, refresh: Refresh | None = None) -> None:
        self.__name__ = op.__name__
        self.op = op
        self.refresh = refresh
        self.tags = () if refresh else getattr(op, "tags", ())

    def __call__(self, /, *args: Any, into: Any = None, **kwargs: Any) -> torch.Tensor:
        written: torch.Tensor
        if "out" in kwargs:
            written = kwargs["out"] = kwargs["out"].clone()
        else:
            written = args[0].clone()
            args = written, *args[1:]
        self.op(*args, **kwargs)
        return self.refresh(into, written) if self.refresh and into is not None else written
