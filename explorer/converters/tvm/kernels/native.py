"""Runs a build through TVM's own runtime. The CPU and CUDA differ only in the device given."""

import ctypes
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
import tvm

from explorer.converters.kernel_messages import Timed
from explorer.converters.protocol import margin, unwritten
from explorer.converters.tvm.kernels.build import Build
from explorer.converters.tvm.kernels.program import LocalProgram, size_of, start_machine

_WATCHED_BYTES = 1 << 29  # of tensors that outlive their use, to have their margins checked


class NativeProgram(LocalProgram):
    def __init__(self, build: Build, device: Any) -> None:
        self._executable = build.link(build.library)
        self._device = device
        self._watched: list[tuple[Any, int, int]] = []  # buffers, each with its size and filler
        self._watched_bytes = 0

    def allocate(self, shape: Sequence[int], dtype: str, filler: int | None) -> Any:
        if filler is None:
            return tvm.runtime.empty(tuple(shape), dtype, self._device)
        size = size_of(shape, dtype)
        whole = filled(size, filler)
        buffer = tvm.runtime.empty(tuple(whole.shape), "uint8", self._device)
        copy_in(buffer, whole)
        while self._watched_bytes > _WATCHED_BYTES:
            self._watched_bytes -= self._watched.pop(0)[0].shape[0]
        self._watched.append((buffer, size, filler))
        self._watched_bytes += len(whole)
        view = buffer._create_view(shape, dtype, margin(size))
        return tvm.get_global_func("vm.builtin.ensure_zero_offset")(view)

    def write(self, tensor: Any, source: torch.Tensor) -> None:
        copy_in(tensor, source)

    def read(self, tensor: Any, into: torch.Tensor) -> None:
        copy_out(tensor, into)

    def margins_changed(self) -> bool:
        watched, self._watched, self._watched_bytes = self._watched, [], 0
        for buffer, size, filler in watched:
            side = torch.empty(margin(size), dtype=torch.uint8)
            for start in 0, len(side) + size:
                copy_out(buffer._create_view((len(side),), "uint8", start), side)
                if (side != filler).any():
                    return True
        return False

    def synchronize(self) -> None:
        self._device.sync()

    def start(self, filler: int | None) -> Callable[..., Any]:
        hooks = {} if filler is None else self.allocator(filler)
        machine = start_machine(self._executable, self._device, allocator_for(self._device), hooks)
        return machine["main"]  # type: ignore[no-any-return]

    def time(self, arguments: Sequence[Any], tick: Callable[[], object] = lambda: None) -> Timed:
        timed = super().time(arguments, tick)
        return dataclasses.replace(timed, transfer=None) if _is_cpu(self._device) else timed


def allocator_for(device: Any) -> str:
    """As PyTorch does: it asks the system for each CPU tensor, and caches a GPU's memory."""
    return "naive" if _is_cpu(device) else "pooled"


def _is_cpu(device: Any) -> bool:
    kind = device.dlpack_device_type() % tvm.rpc.base.RPC_SESS_MASK
    return bool(kind == tvm.cpu().dlpack_device_type())


def filled(size: int, filler: int) -> torch.Tensor:
    """The bytes of a new tensor of this size, with its margins."""
    start = margin(size)
    whole = torch.full((size + 2 * start,), filler, dtype=torch.uint8)
    whole[start : start + size] = unwritten(filler)
    return whole


def copy_in(tensor: Any, source: torch.Tensor) -> None:
    """As bytes, since NumPy lacks some of the dtypes."""
    copy = tvm.get_global_func("runtime.TVMTensorCopyFromBytes")
    copy(tensor, ctypes.c_void_p(source.data_ptr()), source.nbytes)


def copy_out(tensor: Any, into: torch.Tensor) -> None:
    copy = tvm.get_global_func("runtime.TVMTensorCopyToBytes")
    copy(tensor, ctypes.c_void_p(into.data_ptr()), into.nbytes)
