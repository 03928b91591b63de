"""Finds what a value of a finished model was before the passes, or is in its float32 twin.

The passes keep a value's name, but for what they add to it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
from coremltools.converters.mil.mil import types

from explorer.converters.coreml.mil.evaluator import widened
from explorer.converters.coreml.runtime import Model
from explorer.converters.coreml.types import is_constant

if TYPE_CHECKING:
    from explorer.converters.coreml.recording import Recording

_ADDED = re.compile(r"^(var|op)_(?=\d)|(_(cast|to)_(fp16|fp32|u?int16|int32)(_\d+)?|_promoted)+$")
_LEAST = 2.0**-24  # what the conversion makes of a constant that would round to 0


def _stem(name: str) -> str:
    return _ADDED.sub("", re.sub(r"\W", "_", name))


class Constants:
    """The float32 constants that a model's float16 ones were rounded from."""

    def __init__(self, twin: Model | None) -> None:
        self._by_shape: dict[Any, list[Any]] = defaultdict(list)
        self._found: dict[Any, torch.Tensor | None] = {}
        for variable in _variables(twin.function) if twin else ():
            if is_constant(variable) and variable.dtype in (types.fp32, types.fp16):
                self._by_shape[variable.shape].append(variable)

    @property
    def missing(self) -> bool:
        return any(exact is None for exact in self._found.values())

    def exact(self, variable: Any) -> torch.Tensor | None:
        if variable not in self._found:
            stem, rounded = _stem(variable.name), widened(variable.val)
            ranked = sorted(self._by_shape[variable.shape], key=lambda v: _stem(v.name) != stem)
            values = (widened(candidate.val) for candidate in ranked)
            fitting = (x for x in values if rounded.allclose(x.half().float(), 0, _LEAST, True))
            self._found[variable] = next(fitting, None)
        return self._found[variable]


def _variables(block: Any) -> Iterator[Any]:
    for op in block.operations:
        yield from op.outputs
        for inner in op.blocks:
            yield from _variables(inner)


def needing(op: Any) -> Any:
    """A cast is there for the op that takes its result."""
    while op.op_type == "cast" and op.outputs[0].child_ops:
        op = op.outputs[0].child_ops[0]
    return op


def node_of(op: Any, recording: "Recording") -> str | None:
    """The torch op behind an op of the finished model, or else behind the next that has one."""
    made: dict[str, list[Any]] = defaultdict(list)
    for each in recording.function.operations:
        step = recording.steps.get(recording.owners.get(each, ""))
        if step and step.op and each.op_type != "const":
            for name in {each.name, *(variable.name for variable in each.outputs)}:
                made[_stem(name)].append(each)
    while op is not None:
        stem = _stem(op.outputs[0].name)
        # A name that was taken twice has got a number.
        if found := [*made[stem], *made[stem.rpartition("_")[0]]]:
            alike = (each for each in found if each.op_type == op.op_type)
            return recording.owners[next(alike, found[0])]
        op = next((user for variable in op.outputs for user in variable.child_ops), None)
    return None
