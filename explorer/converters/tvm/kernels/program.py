"""A build that is loaded on a device of this machine. All targets share how it is run and timed."""

import abc
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import tvm
import tvm_ffi

from explorer.capture.graph import dtype_name
from explorer.converters.kernel_messages import Timed
from explorer.converters.protocol import FILLER_BYTE
from explorer.converters.tvm.kernels import timing
from explorer.converters.tvm.relax.runtime import leaves

Hooks = dict[str, Callable[..., Any]]

ALLOCATE = "vm.builtin.alloc_tensor"


class LocalProgram(abc.ABC):
    """Arguments are torch tensors on the CPU, numbers and TVM's shapes. Results are flattened."""

    wrote_outside = False  # in any call of `run`

    @abc.abstractmethod
    def allocate(self, shape: Sequence[int], dtype: str, filler: int | None) -> Any:
        """A tensor for the VM. With a filler, it is marked unwritten and lies between margins."""

    @abc.abstractmethod
    def write(self, tensor: Any, source: torch.Tensor) -> None: ...

    @abc.abstractmethod
    def read(self, tensor: Any, into: torch.Tensor) -> None: ...

    @abc.abstractmethod
    def margins_changed(self) -> bool:
        """Around any of the tensors from `allocate` that it still holds."""

    @abc.abstractmethod
    def synchronize(self) -> None: ...

    @abc.abstractmethod
    def start(self, filler: int | None) -> Callable[..., Any]:
        """The `main` of a new VM. With a filler, all that it allocates comes from `allocate`."""

    def run(self, arguments: Sequence[Any], filler: int | None = FILLER_BYTE) -> list[Any]:
        """With the tensors between margins of `filler`. A memory checker needs them without."""
        # Held until the download: after a fault, freeing CUDA memory aborts and hides the error.
        main, placed = self.start(filler), self.upload(arguments, filler)
        result = main(*placed)
        outputs = self.download(result)
        self.wrote_outside |= self.margins_changed()
        return outputs

    def time(self, arguments: Sequence[Any], tick: Callable[[], object] = lambda: None) -> Timed:
        main = self.start(None)
        placed = self._room_for(arguments, FILLER_BYTE)
        self.synchronize()
        start = time.perf_counter()
        self._write_all(placed, arguments)
        transfer = time.perf_counter() - start
        measured = timing.measure(lambda: main(*placed), self.synchronize, tick)
        result = main(*placed)
        self.synchronize()
        start = time.perf_counter()
        outputs = self.download(result)
        return Timed(measured, outputs, transfer + time.perf_counter() - start)

    def close(self) -> None:
        """Give the device's memory back."""
        tvm.get_global_func("vm.builtin.memory_manager.clear")()

    def upload(self, arguments: Sequence[Any], filler: int | None) -> list[Any]:
        placed = self._room_for(arguments, filler)
        self._write_all(placed, arguments)
        return placed

    def download(self, result: Any) -> list[Any]:
        self.synchronize()
        return to_torch(result, self.read)

    def allocator(self, filler: int | None) -> Hooks:
        def allocate(_storage: Any, _offset: int, shape: Any, dtype: Any, *_device: int) -> Any:
            return self.allocate(shape, str(dtype), filler)

        return {ALLOCATE: allocate}

    def _room_for(self, arguments: Sequence[Any], filler: int | None) -> list[Any]:
        return [
            self.allocate(value.shape, dtype_name(value.dtype), filler)
            if isinstance(value, torch.Tensor)
            else value
            for value in arguments
        ]

    def _write_all(self, placed: Sequence[Any], arguments: Sequence[Any]) -> None:
        for tensor, value in zip(placed, arguments, strict=True):
            if isinstance(value, torch.Tensor) and value.numel():
                self.write(tensor, value.detach().contiguous())
        self.synchronize()


def to_torch(result: Any, read: Callable[[Any, torch.Tensor], None]) -> list[Any]:
    outputs = leaves(result)
    for number, leaf in enumerate(outputs):
        if isinstance(leaf, tvm_ffi.Tensor):
            copy = torch.empty(tuple(leaf.shape), dtype=getattr(torch, str(leaf.dtype)))
            if copy.numel():
                read(leaf, copy)
            outputs[number] = copy
    return outputs


def as_bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)


def size_of(shape: Sequence[int], dtype: str) -> int:
    return math.prod(shape) * int(tvm_ffi.dtype(dtype).itemsize)


def start_machine(executable: Any, device: Any, allocator: str, hooks: Hooks) -> Any:
    """A VM that calls `hooks` in place of the runtime's functions of those names."""
    originals = {name: tvm.get_global_func(name) for name in hooks}
    try:
        for name, hook in hooks.items():
            tvm.register_global_func(name, hook, override=True)
        return tvm.runtime.vm.VirtualMachine(executable, device, allocator)  # which looks them up
    finally:
        for name, original in originals.items():
            tvm.register_global_func(name, original, override=True)
