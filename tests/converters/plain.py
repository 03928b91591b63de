"""TVM's `from_fx` and Relay's `from_pytorch`, used as their manuals say.

They run in a process of their own, which may be an old environment's, and which they may kill.
"""

import copy
import os
import subprocess
import sys
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves

from tests.converters import programs, writes

ROOT = Path(__file__).parents[2]


def _from_fx(module, args):
    import tvm
    from tvm import relax
    from tvm.relax.frontend.torch import from_fx

    try:
        traced = torch.fx.symbolic_trace(module)
    except Exception:
        traced = torch._dynamo.export(module)(*args).graph_module
    types = [(x.shape, str(x.dtype).removeprefix("torch.")) for x in args]
    machine = relax.VirtualMachine(tvm.compile(from_fx(traced, types), "llvm"), tvm.cpu())
    return machine["main"](*(tvm.runtime.tensor(x.numpy()) for x in args))


def _relay(module, args):
    import tvm
    from tvm import relay

    types = [
        (f"in{number}", (tuple(x.shape), str(x.dtype).removeprefix("torch.")))
        for number, x in enumerate(args)
    ]
    converted, weights = relay.frontend.from_pytorch(
        torch.jit.trace(module, copy.deepcopy(args)), types
    )
    with tvm.transform.PassContext(opt_level=3):
        built = relay.vm.compile(converted, target="llvm", params=weights)
    return tvm.runtime.vm.VirtualMachine(built, tvm.cpu()).run(*(x.numpy() for x in args))


RUNNERS = {"tvm-fx": _from_fx, "relay": _relay}


def _tensors(result):
    if hasattr(result, "numpy"):
        return [torch.from_numpy(result.numpy())]
    return [tensor for part in result for tensor in _tensors(part)]


@torch.no_grad()
def outcome(converter, module, args):
    expected = tree_leaves(module(*copy.deepcopy(args)))
    try:
        actual = _tensors(RUNNERS[converter](module, args))
    except Exception:
        return "error"
    try:
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5, equal_nan=True)
    except AssertionError:
        return "wrong"
    return "wrong" if writes.is_lost(module, args, expected) else "ok"


def outcomes(converter, names, python=sys.executable):
    """For each of `programs`: "ok", "wrong", "error" or "crash"."""
    found = {}
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TOPHUB_LOCATION": "NONE"}
    while remaining := [name for name in names if name not in found]:
        command = [python, "-m", __spec__.name, converter, *remaining]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        lines = [line.split() for line in done.stdout.splitlines() if line.startswith("outcome ")]
        found |= {name: result for _, name, result in lines}
        if len(lines) < len(remaining):
            assert done.returncode < 0, done.stderr
            found[remaining[len(lines)]] = "crash"
    return found


if __name__ == "__main__":
    for name in sys.argv[2:]:
        print("\noutcome", name, outcome(sys.argv[1], *programs.build(name)), flush=True)
