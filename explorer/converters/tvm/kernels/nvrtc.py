"""Compiles CUDA C with the NVRTC that pip installs. It needs no driver, toolkit or device.

TVM's own call always passes --use_fast_math, which flushes denormals to zero and swaps `sinf`,
`expf` and division for approximations. PyTorch does neither, so a right kernel would look wrong.
TVM also drops the assembler's log, which has the register counts.
"""

import functools
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from explorer.converters.destination import missing_extra
from explorer.errors import ExplorerError, first_line

# TVM writes infinity and NaN as the host's <math.h> names them, and NVRTC has no such header.
_PREAMBLE = """\
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
#ifndef NAN
#define NAN __int_as_float(0x7fffffff)
#endif
#define inff INFINITY
#define nanf NAN
#line 1
"""
_REGISTERS = re.compile(r"Compiling entry function '(\w+)'.*?Used (\d+) registers", re.DOTALL)


@dataclass(frozen=True)
class Binary:
    ptx: str
    cubin: bytes
    registers: dict[str, int]


def architectures() -> list[str]:
    return [f"sm_{number}" for number in _checked(_library().nvrtcGetSupportedArchs())]


@functools.lru_cache(maxsize=64)
def compile_source(source: str, arch: str) -> Binary:
    nvrtc = _library()
    options = [
        f"--gpu-architecture={arch}",
        "--device-as-default-execution-space",
        "--device-int128",
        "--ptxas-options=--verbose",
        "--no-cache",  # a hit in the driver's cache has no log
        *(f"--include-path={folder}" for folder in _include_folders()),
    ]
    text = (_PREAMBLE + source).encode()
    program = _checked(nvrtc.nvrtcCreateProgram(text, b"kernels.cu", 0, None, None))

    def fetch(what: str) -> bytes:
        data = bytearray(_checked(getattr(nvrtc, f"nvrtcGet{what}Size")(program)))
        _checked(getattr(nvrtc, f"nvrtcGet{what}")(program, data))
        return bytes(data)

    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
        if status:
            errors = [line for line in log.splitlines() if "error" in line]
            raise RuntimeError(f"NVRTC refuses it: {errors[0] if errors else status}\n{log}")
        registers = {name: int(count) for name, count in _REGISTERS.findall(log)}
        return Binary(fetch("PTX").rstrip(b"\0").decode(), fetch("CUBIN"), registers)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def installed_file(distribution: str, ending: str) -> Path:
    """A file of one of NVIDIA's wheels, whose layout changes from release to release."""
    try:
        files = metadata.files(distribution) or []
    except metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.as_posix().endswith(ending):
            return Path(file.locate())
    raise missing_extra("cuda", distribution)


@functools.cache
def _include_folders() -> list[Path]:
    runtime = installed_file("nvidia-cuda-runtime", "/cuda_fp16.h")
    return [runtime.parent, installed_file("nvidia-cuda-cccl", "/cuda/std/cstdint").parents[2]]


def _library() -> Any:
    try:
        from cuda.bindings import nvrtc
    except ImportError:
        raise missing_extra("cuda", "NVRTC") from None
    _include_folders()
    try:
        nvrtc.nvrtcVersion()  # loads the library, looking in site-packages first
    except Exception as error:
        raise ExplorerError(f"{missing_extra('cuda', 'NVRTC')} ({first_line(error)})") from None
    return nvrtc


def _checked(answer: tuple[Any, ...]) -> Any:
    status, *values = answer
    if status:
        raise RuntimeError(f"NVRTC failed with {status!r}")
    return values[0] if values else None
