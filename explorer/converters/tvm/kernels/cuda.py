"""Finds an NVIDIA device, and has TVM's CUDA runtime take its cubins from `nvrtc`."""

import contextlib
import ctypes
import functools
from pathlib import Path
from typing import Any

import tvm

from explorer.converters.tvm.kernels import nvrtc
from explorer.errors import ExplorerError
from explorer.worker import system

DEFAULT_ARCH = "sm_80"
NO_DRIVER = "this machine has no NVIDIA driver"


def runtime_libraries() -> list[Path]:
    """What TVM's CUDA runtime is made of, besides the driver. Its wheel lacks the first."""
    general = Path(tvm.libinfo.find_libtvm_runtime())
    nvidias = nvrtc.installed_file("nvidia-cuda-runtime", f"/{system.CUDA_RUNTIME}")
    return [nvidias, general.with_stem(f"{general.stem}_cuda")]


@functools.cache
def absence() -> str | None:
    """Why there is no device to run on, if there is none."""
    if tvm.get_global_func("device_api.cuda", allow_missing=True) is None:
        try:
            ctypes.CDLL(system.CUDA_DRIVER)
        except OSError:
            return NO_DRIVER
        try:
            for path in runtime_libraries():
                ctypes.CDLL(str(path))
        except ExplorerError as error:
            return str(error)
        except OSError as error:
            return f"TVM's CUDA runtime does not load ({error})"
    with contextlib.suppress(RuntimeError):
        if tvm.cuda(0).exist:
            return None
    return "the NVIDIA driver finds no device, or is too old for CUDA 13"


def arch_of(device: Any) -> str:
    return "sm_" + str(device.compute_version).replace(".", "")


def can_run(arch: str, device_arch: str) -> bool:
    """A cubin runs on its own generation, from its own minor version up."""
    built, present = (int(name.removeprefix("sm_")) for name in (arch, device_arch))
    return built // 10 == present // 10 and built <= present


def compile_for(arch: str) -> None:
    """With a driver present, TVM asks for a cubin as soon as it has the source."""

    def compile_source(source: str) -> bytearray:
        return bytearray(nvrtc.compile_source(str(source), arch).cubin)

    tvm.register_global_func("tvm_callback_cuda_compile", compile_source, override=True)
