"""Relax's `from_onnx`, used as its manual says, in a process of its own since it can abort."""

import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool


def run(model, arrays):
    try:
        return _process().submit(_run, model, arrays).result()
    except BrokenProcessPool:
        _process.cache_clear()
        raise


@functools.cache
def _process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _run(model, arrays):
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    try:
        machine = relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
        results = machine["main"](*map(tvm.runtime.tensor, arrays))
        results = [results] if isinstance(results, tvm.runtime.Tensor) else results
        return [result.numpy() for result in results]
    except Exception as error:
        raise RuntimeError(str(error)) from None  # TVM's own errors need not pickle
