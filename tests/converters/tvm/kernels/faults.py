"""A program that is captured wrongly, and lowerings of `flip` whose kernels go wrong."""

import torch
import tvm
from tvm import relax, te


def flipped(x):
    return x.flip(0)


def unfaithful(x):
    return x[1:] if torch.compiler.is_exporting() else x[:-1]


def lowering(make):
    """`make` takes the block builder and the op's input, and gives its result."""

    def lower(node, importer):
        builder = importer.block_builder
        return builder.emit(make(builder, importer.env[node.args[0]]))

    return {"flip.default": lower}


def calling(function):
    """A lowering to a Python function, which is host code."""

    def make(_, x):
        tvm.register_global_func("tests.host_code", function, override=True)
        return relax.call_pure_packed("tests.host_code", x, ty_args=x.ty)

    return lowering(make)


def _far_outside(builder, x):
    def kernel(x):
        return te.compute(x.shape, lambda i: x[(x[i] + 2).astype("int64") << 44])

    return builder.call_te(kernel, x)


def _huge_scratch(builder, x):
    """Within one PrimFunc, where the Relax types do not show it."""

    def kernel(x):
        huge = te.compute((2**40,), lambda i: x[i % 4])
        return te.compute(x.shape, lambda i: huge[x[i].astype("int64")])

    scratch = te.create_prim_func([(given := te.placeholder((4,))), kernel(given)])
    schedule = tvm.s_tir.Schedule(scratch)
    for block in schedule.get_child_blocks(schedule.get_sblock("root")):
        schedule.bind(schedule.get_loops(block)[0], "blockIdx.x")
    scheduled = schedule.mod["main"].with_attr("tirx.is_scheduled", True)
    return relax.call_tir(builder.add_func(scheduled.without_attr("global_symbol"), "f"), [x], x.ty)


_SPIN = """
@T.prim_func(private=True, s_tir=True)
def spin(x: T.Buffer((4,), "float32"), out: T.Buffer((4,), "float32")):
    T.func_attr({"tirx.is_scheduled": True})
    for i in LOOP:
        with T.sblock("spin"):
            at = T.axis.spatial(4, i)
            out[at] = x[at]
            for _ in range(T.Cast("int64", (x[at] + 1) * 1e15)):
                out[at] = out[at] * 0.5 + 1
"""


_OVERRUN = """
@T.prim_func(private=True, s_tir=True)
def overrun(x: T.Buffer((4,), "float32"), out: T.Buffer((4,), "float32")):
    T.func_attr({"tirx.is_scheduled": True})
    for i in LOOP:
        with T.sblock("overrun"):
            at = T.axis.spatial(8, i)
            out[at] = x[3 - at % 4]
"""


def overrunning(target):
    """It gives the right result, and then writes on past its end."""
    loop = "range(8)" if target == "cpu" else "T.thread_binding(8, thread='threadIdx.x')"
    return _from_source(_OVERRUN.replace("LOOP", loop))


def _endless(loop):
    return _from_source(_SPIN.replace("LOOP", loop))


def _from_source(text):
    def make(builder, x):
        kernel = tvm.script.from_source(text, {"T": tvm.script.tirx})
        return relax.call_tir(builder.add_func(kernel, "faulty"), [x], x.ty)

    return lowering(make)


CRASHES = lowering(_far_outside)
NEEDS_TERABYTES = lowering(_huge_scratch)
HANGS = _endless("range(4)")
HANGS_ON_GPU = _endless("T.thread_binding(4, thread='threadIdx.x')")
WRONG_DTYPE = lowering(lambda _, x: relax.op.astype(relax.op.flip(x, 0), "float64"))
UNCHANGED = lowering(lambda _, x: relax.op.add(x, relax.const(0.0)))
