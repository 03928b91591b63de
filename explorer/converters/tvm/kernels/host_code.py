"""The part of a GPU module that runs on the host: what it may do, and its launches.

Host code may pass a device pointer to a kernel. Reading or writing through one would crash, or
worse, seem to work.
"""

import functools
from collections.abc import Callable
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx

from explorer.converters.tvm.expressions import find
from explorer.converters.tvm.relax import older

ASSERTION = "relax.run.assert_op"  # copies its condition to the host first

_LAUNCH_TAGS = "tirx.kernel_launch_params"


class NoKernelError(Exception):
    """Part of the module has no kernel for the device."""


def is_kernel(function: tirx.PrimFunc) -> bool:
    return _LAUNCH_TAGS in function.attrs


def is_on_host(function: tirx.PrimFunc) -> bool:
    """Whether it was written for the host, as the VM's arithmetic on shapes is."""
    return bool(function.attrs.get("tirx.is_host_func"))


def launch_axes(kernel: tirx.PrimFunc) -> list[str]:
    """What the numbers that follow the kernel's own arguments in a launch stand for."""
    return [tag for tag in map(str, kernel.attrs[_LAUNCH_TAGS]) if "Idx." in tag]


def external_calls(module: tvm.IRModule) -> set[str]:
    """The functions that a lowered module leaves to the runtime, apart from the VM's own."""
    functions = [f for f in module.functions.values() if isinstance(f, relax.Function)]
    names = {str(call.global_symbol) for call in find(relax.ExternFunc, functions)}
    return {name for name in names if not name.startswith("vm.builtin.")}


def check_relax(scheduled: tvm.IRModule, lowered: tvm.IRModule) -> None:
    views = {"runtime.TVMTensorCreateView"}
    for name in sorted(external_calls(lowered) - views - {ASSERTION}):
        raise NoKernelError(f"it calls {name}, which runs on the host")
    for name, function in scheduled.functions_items():
        if isinstance(function, tirx.PrimFunc) and is_on_host(function) and _uses_memory(function):
            raise NoKernelError(f"{name.name_hint} is a host function that takes device memory")


def check_launchers(launchers: dict[str, tirx.PrimFunc]) -> None:
    """For functions whose kernels have been split off."""
    for name, function in launchers.items():
        if _uses_memory(function):
            raise NoKernelError(
                f"the loops of {name} are bound to no GPU thread, so host code would touch "
                "device memory"
            )


def _uses_memory(function: tirx.PrimFunc) -> bool:
    if find((tvm.ir.TensorLoad, tirx.BufferStore), function.body):
        return True
    calls = [call for call in find(tvm.ir.Call, function.body) if _is_external(call)]
    return any(_name(inner) == "buffer_data" for inner in find(tvm.ir.Call, calls))


def _name(call: tvm.ir.Call) -> str:
    return str(getattr(call.op, "name", "")).rpartition(".")[2]


def _is_external(call: tvm.ir.Call) -> bool:
    return "call_" in _name(call) and not older.is_launch(call)


def map_launches(function: tirx.PrimFunc, change: Callable[[tvm.ir.Call], Any]) -> tirx.PrimFunc:
    """Replace each launch, whose first argument names the kernel, with a statement."""

    def visit(statement: tirx.Evaluate) -> Any:
        call = statement.value
        is_launch = isinstance(call, tvm.ir.Call) and older.is_launch(call)
        return change(call) if is_launch else statement

    return function.with_body(tvm_ffi.structural_map(function.body, (tirx.Evaluate, visit)))


def skip_empty_launches(
    function: tirx.PrimFunc, kernels: dict[str, tirx.PrimFunc]
) -> tirx.PrimFunc:
    """TVM's runtime takes a grid of 0 for 1, and that block may write past an empty tensor."""

    def guarded(call: tvm.ir.Call) -> Any:
        kernel = kernels[call.args[0].value]
        extents = list(call.args)[1 + len(kernel.params) :][: len(launch_axes(kernel))]
        if not extents:
            return tirx.Evaluate(call)
        has_work = functools.reduce(tirx.all, [extent > 0 for extent in extents])
        return tirx.IfThenElse(has_work, tirx.Evaluate(call), None)

    return map_launches(function, guarded)
