"""Looks on while a module is built and run, and changes neither.

The default pipeline fuses nothing, so the n-th call of a kernel computes its n-th binding.
"""

import collections
from typing import Any

import torch
import tvm
import tvm_ffi
from torch.utils.dlpack import from_dlpack
from tvm import relax

from explorer.converters.sightings import Watch, digest
from explorer.converters.tvm.relax import runtime

_RESHAPE = "vm.builtin.reshape"
_AFTER_LEGALIZING = "ToNonDataflow"  # the first pass to see the calls that the machine will make


class Watcher:
    def __init__(self, watch: Watch, variables: dict[str, str]) -> None:
        """`variables` names the Relax variable that holds each torch node."""
        self._watch = watch
        self._holds: dict[str, list[str]] = collections.defaultdict(list)
        for node, variable in variables.items():
            if node in watch.copied or node in watch.digested:
                self._holds[variable].append(node)
        self._due: dict[str, list[str | None]] = collections.defaultdict(list)  # by callee
        self._calls: collections.Counter[str] = collections.Counter()
        self._seen: dict[str, dict[str, torch.Tensor | bytes]] = collections.defaultdict(dict)

    @property
    def seen(self) -> dict[str, torch.Tensor | bytes]:
        """Of a kernel that a branch called too, the calls cannot be told apart."""
        counted = [name for name, due in self._due.items() if self._calls[name] == len(due)]
        return {node: value for name in counted for node, value in self._seen[name].items()}

    def build(self, module: tvm.IRModule) -> Any:
        legalized: list[tvm.IRModule] = []
        with tvm.transform.PassContext(instruments=[_Keeper(legalized)]):
            built = runtime.build(module)
        for kept in legalized[:1]:
            self._expect(kept["main"])
        return built

    def on_call(self, _: Any, callee: str, before: bool, returned: Any, *arguments: Any) -> None:
        """For `VirtualMachine.set_instrument`."""
        if before or callee not in self._due:
            return
        number, due = self._calls[callee], self._due[callee]
        self._calls[callee] += 1
        nodes = self._holds.get(due[number] or "", []) if number < len(due) else []
        result = returned if callee == _RESHAPE else arguments[-1]
        if not nodes or not isinstance(result, tvm_ffi.Tensor):
            return
        tensor = from_dlpack(result)
        hashed = b"" if self._watch.digested.isdisjoint(nodes) else digest(tensor)
        for node in nodes:
            # The machine will reuse the memory.
            self._seen[callee][node] = tensor.clone() if node in self._watch.copied else hashed

    def _expect(self, main: relax.Function) -> None:
        bindings = [binding for block in main.body.blocks for binding in block.bindings]
        names = collections.Counter(binding.var.name for binding in bindings)
        for binding in bindings:
            if callee := _callee(binding.value):
                variable = binding.var
                is_clear = names[variable.name] == 1 and isinstance(variable.ty, relax.TensorType)
                self._due[callee].append(variable.name if is_clear else None)


def _callee(value: Any) -> str | None:
    if not isinstance(value, relax.Call) or not isinstance(value.op, tvm.ir.Op):
        return None
    if value.op.name == "relax.call_tir":
        return str(value.args[0].name_hint)
    return _RESHAPE if value.op.name == "relax.reshape" else None


@tvm.ir.instrument.pass_instrument
class _Keeper:
    def __init__(self, kept: list[tvm.IRModule]) -> None:
        self._kept = kept

    def run_before_pass(self, module: tvm.IRModule, info: Any) -> None:
        if info.name == _AFTER_LEGALIZING:
            self._kept.append(module)
