"""Prints whether TVM, used as its manual says, gets each gallery program right.

It runs in an old environment, and loads nothing of ours but the gallery.
"""

import json
import sys

import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

from explorer import gallery
from tests.converters import writes


def outcome(name):
    module, args = gallery.build(name)
    try:
        converted = from_exported_program(torch.export.export(module, args))
        machine = relax.VirtualMachine(tvm.compile(converted, "llvm"), tvm.cpu())
        (result,) = machine["main"](*(tvm.runtime.tensor(x.numpy()) for x in args))
    except Exception:
        return "raises"
    if writes.is_lost(module, args, [torch.from_dlpack(result)]):
        return "wrong"
    actual, expected = torch.from_dlpack(result), module(*args)
    same_type = actual.shape == expected.shape and actual.dtype == expected.dtype
    return "right" if same_type and torch.allclose(actual, expected) else "wrong"


if __name__ == "__main__":
    verdicts = {name: outcome(name) == "right" for name in sys.argv[1:]}
    print(f"\n{json.dumps(verdicts)}")
