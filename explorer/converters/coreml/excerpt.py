"""Cuts out of a MIL function the ops that compute some of its variables."""

import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from coremltools.converters.mil.mil import Var

from explorer.converters.coreml.types import is_constant, variables_in

if TYPE_CHECKING:
    from explorer.converters.coreml.recording import Recording


@dataclass(frozen=True)
class Excerpt:
    inputs: dict[Any, str]  # for each variable that it takes, the node whose value that is
    ops: list[Any]  # each after those that it uses. All that is in neither is a constant
    results: list[Any]
    target: Any  # the deployment target


def operands(op: Any) -> list[Any]:
    """With what its branches or its body take from outside."""
    used = variables_in(list(op.inputs.values()))
    for block in op.blocks:
        own = {*block.inputs, *(v for inner in block.operations for v in inner.outputs)}
        inner = [*(v for inner in block.operations for v in operands(inner)), *block.outputs]
        used += [variable for variable in inner if variable not in own]
    return used


def carried(op: Any) -> Any | None:
    """The value that an op on a state gives back."""
    if op.op_type == "coreml_update_state":
        return op.value
    return held_in(op.input, before=op) if op.op_type == "read_state" else None


def held_in(state: Any, before: Any = None) -> Any:
    """The value that was last written into it, or else the state itself."""
    writes = [op for op in state.child_ops if op.op_type == "coreml_update_state"]
    if not writes:
        return state
    block = (before or writes[0]).enclosing_block
    earlier = itertools.takewhile(lambda op: op is not before, block.operations)
    return [state, *(op.value for op in earlier if op in writes)][-1]


def sources(op: Any) -> list[Any]:
    """The values that it takes to evaluate it."""
    return variables_in(carried(op)) or operands(op)


def leading_to(excerpt: Excerpt, results: list[Any]) -> list[Any]:
    """Its ops that these follow from, in its order."""
    needed, found = set(results), []
    for op in reversed(excerpt.ops):
        if not needed.isdisjoint(op.outputs):
            needed.update(sources(op))
            found.append(op)
    return found[::-1]


def of_program(function: Any, names: list[str], results: list[Any]) -> Excerpt:
    """`names` are the nodes of the function's inputs."""
    inputs = dict(zip(function.inputs.values(), names, strict=True))
    cut = _cut(function, results, inputs.get, lambda op: False)
    needed = set(cut.ops)
    return replace(cut, inputs=inputs, ops=[op for op in function.operations if op in needed])


def of_ops(recording: "Recording") -> dict[str, Excerpt]:
    """Each op alone. It takes PyTorch's value for whatever an earlier op or an input holds."""
    holders: dict[Any, list[str]] = defaultdict(list)  # a `clone` holds its input's variable too
    excerpts = {}
    for name, step in recording.steps.items():
        if step.op and step.converted:
            excerpts[name] = _of_op(recording, name, holders)
        is_size = step.op and step.op.folded and step.passed_on is step.value
        is_folded = step.is_weight and is_constant(step.value)  # unlike a state
        is_check = step.op and step.op.types[:1] and step.op.types[0].dtype == "None"
        if not (is_folded or is_size or is_check or isinstance(step.passed_on, list | tuple)):
            for variable in variables_in(step.passed_on):
                holders[variable].append(name)
    return excerpts


def _of_op(recording: "Recording", name: str, holders: dict[Any, list[str]]) -> Excerpt:
    step = recording.steps[name]
    assert step.op

    def copied(constant: Any) -> list[str]:
        """A cast of a constant is a new one, with whatever rounding led to the old."""
        sources = ((n, recording.steps[n].passed_on) for n in step.uses if constant is step.value)
        return [
            n
            for n, source in sources
            if isinstance(source, Var) and n in holders.get(source, ())
            if source.dtype == constant.dtype and np.array_equal(source.val, constant.val)
        ]

    def holder(variable: Any) -> str | None:
        names = holders.get(variable, [])
        if not names and is_constant(variable) and recording.owners.get(variable.op) == name:
            names = copied(variable)
        return next((n for n in step.uses if n in names), names[-1] if names else None)

    def is_own(op: Any) -> bool:
        # A static shape is a constant, whatever the elements are.
        return recording.owners.get(op) == name and op.op_type not in ("const", "shape")

    results = step.value if step.op.parts is None else [step.value[n] for n in step.op.parts]
    return _cut(recording.function, variables_in(results), holder, is_own)


def _cut(
    function: Any,
    results: list[Any],
    holder: Callable[[Any], str | None],
    is_own: Callable[[Any], bool],
) -> Excerpt:
    inputs: dict[Any, str] = {}
    ops: dict[Any, bool] = {}  # whether its operands are done
    ordered = []
    pending = list(results)
    while pending:
        variable = pending.pop()
        op = variable.op
        if name := holder(variable):
            inputs[variable] = name
        elif op is None or ops.get(op) or (is_constant(variable) and not is_own(op)):
            continue
        elif op in ops:
            ops[op] = True
            ordered.append(op)
        else:
            ops[op] = False
            pending += [variable, *sources(op)]
    return Excerpt(inputs, ordered, results, function.opset_version)
