"""Evaluates MIL ops with MIL's own value inference, for machines that cannot run Core ML."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, Operation

from explorer.converters.coreml.doubts import doubt
from explorer.converters.coreml.excerpt import Excerpt, carried, operands
from explorer.converters.coreml.types import Array, as_array, is_constant, is_state, variables_in
from explorer.converters.protocol import Failure
from explorer.errors import first_line

EMPTY = "it gives an empty tensor, for which MIL does not say what the runtime does"

_ELSEWHERE = "only macOS can run Core ML, and"


def out_of_reach(excerpt: Excerpt) -> Failure | None:
    """Names the ops that have no value inference at all."""
    kinds = [
        op.op_type
        for op in excerpt.ops
        if type(op).value_inference is Operation.value_inference and carried(op) is None
    ]
    if not kinds:
        return None
    names = ", ".join(dict.fromkeys(kinds))
    return Failure("unavailable", f"{_ELSEWHERE} MIL has no value inference for {names}")


def infer(excerpt: Excerpt, inputs: dict[Any, Array]) -> list[Array] | Failure:
    if unreachable := out_of_reach(excerpt):
        return unreachable
    values = _given(inputs)
    uses = Counter([*excerpt.results, *(v for op in excerpt.ops for v in operands(op))])
    for op in excerpt.ops:
        if reason := _advance(op, values, excerpt.target):
            return Failure("unavailable", f"{_ELSEWHERE} it needs {op.op_type}: {reason}")
        for variable in operands(op):
            uses[variable] -= 1
            if not uses[variable]:
                values.pop(variable, None)
    return [as_array(v, values.get(v, v.val)) for v in excerpt.results]


def every_value(excerpt: Excerpt, inputs: dict[Any, Array]) -> tuple[dict[Any, Array], list[str]]:
    """All that can be inferred, but for constants, and why it stops where it does."""
    values = _given(inputs)
    reasons: list[str] = []
    for op in excerpt.ops:
        if all(v in values or is_constant(v) or is_state(v) for v in operands(op)):
            reasons += filter(None, [_advance(op, values, excerpt.target)])
    return values, reasons


def _given(inputs: dict[Any, Array]) -> dict[Any, Array]:
    """What follows from constants alone was folded while converting, and the model holds that."""
    return {
        variable: array
        for variable, array in inputs.items()
        if not is_constant(variable) or not np.array_equal(variable.val, array)
    }


def _advance(op: Any, values: dict[Any, Array], target: Any) -> str | None:
    """Adds the op's results to `values`, or says why inference cannot tell them."""
    if all(map(is_constant, op.outputs)) and values.keys().isdisjoint(operands(op)):
        return None
    source = carried(op)
    results = _infer_op(op, values, target) if source is None else [values.get(source, source.val)]
    if isinstance(results, str):
        return results
    for variable, array in zip(op.outputs, results, strict=True):
        values[variable] = as_array(variable, array)
    return None


def copy_op(op: Any, operand: Callable[[Any], Any]) -> list[Any]:
    """Add the same op to the current block, with `operand` of each of its operands."""
    return variables_in(mb._add_op(type(op), **_arguments(op, operand)))


def _arguments(op: Any, operand: Callable[[Any], Any]) -> dict[str, Any]:
    return {
        name: [*map(operand, given)] if isinstance(given, list | tuple) else operand(given)
        for name, given in op.inputs.items()
    }


def _infer_op(op: Any, values: dict[Any, Array], target: Any) -> list[Array] | str:
    """Its results, or why inference cannot tell them."""

    def value(variable: Any) -> Any:
        known = values.get(variable, variable.val)
        if isinstance(known, str):
            return known
        array = as_array(variable, known)
        # Only the results are rounded to float16: NumPy's is slow, and overflows on the way.
        # It is a copy in any case, since the inference of some ops writes into it.
        array = array.astype(np.float32 if array.dtype == np.float16 else array.dtype)
        return bool(array) if array.dtype == bool and not array.ndim else array[()]

    try:
        with Function({}, opset_version=target), np.errstate(all="ignore"):
            if reason := doubt(op, _arguments(op, value), target):
                return reason
            results = copy_op(op, value)
    except Exception as error:
        return f"MIL's inference raises for these inputs ({first_line(error)})"
    if not all(map(is_constant, results)):
        return "MIL's value inference gives nothing for these inputs"
    arrays = [as_array(result, result.val) for result in results]
    if any(array.shape != result.shape for array, result in zip(arrays, results, strict=True)):
        return "MIL's value inference and its type inference give different shapes"
    if any(array.size == 0 for array in arrays):
        return EMPTY
    return arrays
