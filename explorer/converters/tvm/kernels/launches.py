"""Works out each launch's grid and block for given inputs, with no device."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import tvm
from tvm import relax

from explorer.capture.graph import dtype_name
from explorer.converters.protocol import FILLER_BYTE
from explorer.converters.tvm.expressions import find
from explorer.converters.tvm.kernels import host_code, hosted
from explorer.converters.tvm.kernels.build import Build, build
from explorer.converters.tvm.kernels.native import NativeProgram
from explorer.converters.tvm.kernels.program import start_machine
from explorer.report.run import Kernel, Launch

_READ_SHAPE, _READ_CONDITION, _ = hosted.READS


def listing(built: Build, driver: hosted.Driver, registers: dict[str, int]) -> list[Kernel]:
    """The kernels in the order of their first launch, and then those never launched."""
    launches: dict[str, list[Launch]] = {}
    for (name, grid, block), count in driver.launches.items():
        launches.setdefault(name, []).append(Launch(grid, block, count))
    names = dict.fromkeys([*launches, *built.kernels])
    return [Kernel(name, launches.get(name, []), registers.get(name)) for name in names]


def rehearse(driver: hosted.Driver, built: Build, arguments: Sequence[Any]) -> None:
    """Run only the host code. A size that depends on data comes from a run on the CPU."""
    answers: dict[str, list[Any]] = {}

    def answer(name: str) -> Callable[[Any], Any]:
        def next_one(_tensor: Any) -> Any:
            if not answers:
                answers.update(_read_on_cpu(built, arguments))
            return answers[name].pop(0)

        return next_one

    hooks = {name: answer(name) for name in (_READ_SHAPE, _READ_CONDITION)}
    placed = [
        tvm.runtime.empty(tuple(value.shape), dtype_name(value.dtype))
        if isinstance(value, torch.Tensor)
        else value
        for value in arguments
    ]
    driver.main({**hooks, host_code.ASSERTION: lambda *_: None})(*placed)


def _read_on_cpu(built: Build, arguments: Sequence[Any]) -> dict[str, list[Any]]:
    seen: dict[str, list[Any]] = {_READ_SHAPE: [], _READ_CONDITION: []}

    def recording(name: str) -> Callable[[Any], Any]:
        original = tvm.get_global_func(name)

        def record(tensor: Any) -> Any:
            seen[name].append(original(tensor))
            return seen[name][-1]

        return record

    on_cpu = build(built.module, built.target.host.with_host(built.target.host))
    program = NativeProgram(on_cpu, tvm.cpu())
    hooks = {name: recording(name) for name in seen} | program.allocator(FILLER_BYTE)
    machine = start_machine(on_cpu.link(on_cpu.library), tvm.cpu(), "naive", hooks)
    machine["main"](*program.upload(arguments, FILLER_BYTE))
    there, here = _shape_reads(on_cpu.scheduled), _shape_reads(built.scheduled)
    if there != here:  # fusion moves and drops bindings
        if not len(set(there)) == len(there) == len(seen[_READ_SHAPE]):
            raise LookupError("its sizes are read in another order than on the CPU")
        by_name = dict(zip(there, seen[_READ_SHAPE], strict=True))
        seen[_READ_SHAPE] = [by_name[name] for name in here]
    return seen


def _shape_reads(module: tvm.IRModule) -> list[str]:
    return [
        binding.var.name
        for binding in find(relax.Binding, module["main"].body)
        if isinstance(binding.value, tvm.ir.Call)
        if any(f.global_symbol == _READ_SHAPE for f in find(relax.ExternFunc, binding))
    ]
