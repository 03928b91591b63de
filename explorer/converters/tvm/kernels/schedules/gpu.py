"""A thread for each step of the repaired lowerings' kernels.

Other PrimFuncs are left to TVM's default schedules, so that a stock kernel is TVM's own.
"""

from collections.abc import Sequence
from typing import Any

import tvm
from tvm import s_tir, tirx

from explorer.converters.tvm.kernels.schedules import grouping, nests
from explorer.converters.tvm.kernels.schedules.nests import Nest, Scatter
from explorer.converters.tvm.lowerings.repaired import loops, sizes
from explorer.converters.tvm.lowerings.repaired.loops import Statement
from explorer.converters.tvm.lowerings.repaired.sizes import Size

_THREADS = 256
_FEW_WRITES = 16  # one thread makes this many in order sooner than a sort is launched


def schedule(module: tvm.IRModule, target: tvm.target.Target) -> tvm.IRModule:
    threads = min(_THREADS, int(target.attrs.get("max_num_threads", _THREADS)))

    def launches(statements: Sequence[Statement]) -> list[Statement]:
        return [_launch(nest, threads) for nest in map(Nest.of, statements) if nest]

    def spread(nest: Nest, scratch: list[Any]) -> list[Statement]:
        scatter = Scatter.of(nest)
        writes = sizes.product(scatter.ordered.values()) if scatter else 1
        if scatter is None or (sizes.is_known(writes) and writes <= _FEW_WRITES):
            return [_launch(nest, threads)]
        return grouping.scatter_in_groups(scatter, scratch, launches)

    return nests.map_functions(
        module, lambda f: nests.rescheduled(f, spread) if nests.is_ours(f) else f
    )


def _launch(nest: Nest, most_threads: int) -> Statement:
    """Neighbouring threads take neighbouring steps, so that their loads and stores coalesce."""
    total = sizes.product(nest.extents)
    threads = min(total, most_threads) if sizes.is_known(total) else most_threads
    block, thread = loops.index("block"), loops.index("thread")
    flat = block * threads + thread
    step = nest.at(sizes.unflatten(flat, nest.extents))
    guarded = s_tir.SBlockRealize(step.iter_values, flat < total, step.block)
    inner = _bound(thread, threads, "threadIdx.x", guarded)
    return _bound(block, sizes.groups(total, threads), "blockIdx.x", inner)


def _bound(variable: tvm.ir.Var, extent: Size, tag: str, body: Statement) -> Statement:
    axis = tirx.IterVar(None, loops.index("axis"), tirx.IterVar.ThreadIndex, tag)
    start, length = sizes.expression(0), sizes.expression(extent)
    return tirx.For(variable, start, length, tirx.ForKind.THREAD_BINDING, body, axis)
