"""Each converter, used as its manual says, as a function that can be called many times."""

import copy
import io

import torch
from torch.utils._pytree import tree_leaves

from explorer.errors import without_warnings

LEGACY = {"dynamo": False, "opset_version": 17}


def _session(model):
    import onnxruntime

    session = onnxruntime.InferenceSession(model)

    def call(*args):
        fed = {f"input_{n}": x.numpy() for n, x in enumerate(args)}
        results = session.run(None, {each.name: fed[each.name] for each in session.get_inputs()})
        return [*map(torch.from_numpy, results)]

    return call


def names(args):
    return [f"input_{n}" for n in range(len(args))]


def onnx(module, args, **options):
    module, args = copy.deepcopy((module, args))
    options |= {"input_names": names(args)}
    with without_warnings():
        if options.get("dynamo", True):
            program = torch.onnx.export(module, args, verbose=False, **options)
            return _session(program.model_proto.SerializeToString())
        torch.onnx.export(module, args, file := io.BytesIO(), **options)
    return _session(file.getvalue())


def tvm(module, args, **options):
    from tvm.relax.frontend.torch import from_exported_program

    with without_warnings():
        exported = torch.export.export(*copy.deepcopy((module, args)), **options)
        return relax_function(from_exported_program(exported))


def relax_function(module, name="main"):
    import tvm

    machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())

    def call(*args):
        results = machine[name](*(tvm.runtime.tensor(x.numpy()) for x in args))
        return [torch.from_numpy(result.numpy()) for result in results]

    return call


@torch.no_grad()
def is_right(converted, module, *calls):
    """On all of these calls in a row."""
    module = copy.deepcopy(module)
    for args in calls:
        expected = tree_leaves(module(*copy.deepcopy(args)))
        try:
            torch.testing.assert_close(converted(*args), expected, rtol=1e-4, atol=1e-5)
        except Exception:
            return False
    return True


def as_module(function):
    return type("Program", (torch.nn.Module,), {"forward": staticmethod(function)})().eval()
