"""Makes a shared library of a build, for a machine that has only TVM's runtime.

Its entry takes each tensor as bytes between margins, and has every other argument built in. RPC
copies a tensor without what lies around it, and cannot carry a shape.
"""

import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import tvm
import tvm_ffi
from tvm import relax

from explorer.capture.graph import dtype_name
from explorer.converters.kernel_messages import ENTRY
from explorer.converters.protocol import margin
from explorer.converters.tvm.kernels import host_code
from explorer.converters.tvm.kernels.build import Build
from explorer.converters.tvm.kernels.native import filled
from explorer.errors import ExplorerError, first_line

_LENGTH = struct.Struct("<Q")


def between_margins(tensor: torch.Tensor, filler: int) -> torch.Tensor:
    whole, start = filled(tensor.nbytes, filler), margin(tensor.nbytes)
    whole[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape).copy_(tensor)
    return whole


def runtime_libraries() -> list[Path]:
    """TVM's runtime for the CPU. `sort` and `topk` call into its second part."""
    core = Path(tvm.libinfo.find_libtvm_runtime())
    extra = core.with_stem(f"{core.stem}_extra")
    return [core, extra] if extra.exists() else [core]


def python_callbacks(build: Build) -> list[str]:
    """What it calls that only TVM's Python package provides."""
    return sorted(n for n in host_code.external_calls(build.lowered) if n.startswith("relax.run."))


def shared_library(build: Build, arguments: Sequence[Any], cubin: bytes | None) -> bytes:
    executable = build.link(build.library, _entry(arguments))

    def pack(module: Any, _system: bool, prefix: str, folder: str) -> str:
        pack_imports = tvm.get_global_func("runtime.ModulePackImportsToTensor")
        blob = pack_imports(module).numpy().tobytes()
        if cubin:
            blob = with_cubin(blob, build.source.encode(), cubin)
        symbol = prefix + tvm.get_global_func("runtime.ModuleImportsBlobName")()
        path = Path(folder, "imports.cc")
        listed = ",".join(map(str, blob))
        path.write_text(f'extern "C" const unsigned char {symbol}[] = {{{listed}}};\n')
        return str(path)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "library.so")
        try:
            executable.export_library(str(path), fpack_imports=pack, workspace_dir=folder)
        except (OSError, RuntimeError, subprocess.SubprocessError) as error:
            raise ExplorerError(
                f"Linking the library failed ({first_line(error)}). It needs a C++ compiler, "
                "such as g++, on this machine."
            ) from None
        return path.read_bytes()


def with_cubin(blob: bytes, source: bytes, cubin: bytes) -> bytes:
    """Put the cubin in place of the source that TVM packs when this machine has no driver.

    Its loader would compile that source, with a compiler that the other machine may not have.
    A module is packed as its kind and its bytes, which for CUDA are format, functions and code.
    """
    tail = _sized(source)
    if not blob.endswith(tail):
        if cubin not in blob:
            raise ExplorerError("This version of TVM packs CUDA code in a way that is not known.")
        return blob
    kind = source_format = _sized(b"cuda")
    start = len(blob) - len(tail)
    while True:
        start = blob.rindex(kind, 0, start)
        packed = blob[start + len(kind) + _LENGTH.size :]
        if blob[start:] == kind + _sized(packed) and packed.startswith(source_format):
            break
    functions = packed[len(source_format) : -len(tail)]
    module = _sized(b"cubin") + functions + _sized(cubin)
    return _sized(blob[_LENGTH.size : start] + kind + _sized(module))


def _sized(data: bytes) -> bytes:
    return _LENGTH.pack(len(data)) + data


def _entry(arguments: Sequence[Any]) -> relax.ExecBuilder:
    builder = relax.ExecBuilder()
    count = sum(isinstance(value, torch.Tensor) for value in arguments)
    builder.declare_function("main", relax.exec_builder.VMFuncKind.VM_FUNC)
    with builder.function(ENTRY, count, [f"buffer_{number}" for number in range(count)]):
        given, spare = map(builder.r, range(count)), map(builder.r, range(count, 3 * count + 1))
        passed = []
        for value in arguments:
            if not isinstance(value, torch.Tensor):
                passed.append(builder.convert_constant(value))
                continue
            shape, dtype = tvm_ffi.Shape(value.shape), tvm_ffi.dtype(dtype_name(value.dtype))
            layout = map(builder.convert_constant, (shape, dtype, margin(value.nbytes)))
            view, tensor = next(spare), next(spare)
            builder.emit_call("runtime.TVMTensorCreateView", [next(given), *layout], view)
            builder.emit_call("vm.builtin.ensure_zero_offset", [view], tensor)
            passed.append(tensor)
        result = next(spare)
        builder.emit_call("main", passed, result)
        builder.emit_ret(result)
    return builder
