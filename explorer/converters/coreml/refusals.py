"""Finds what Core ML refuses apart from ops, and adds the shapes that its errors leave out."""

import dataclasses
import re
from typing import Any

from coremltools.converters.mil.mil.types.symbolic import is_symbolic

from explorer.converters.coreml.frontend import run_frontend
from explorer.converters.coreml.source import Source, TorchOp
from explorer.converters.coreml.types import type_of, variables_in
from explorer.converters.failures import failure
from explorer.converters.intercepting import of_input
from explorer.converters.protocol import Failure
from explorer.report.lesson import Cause

_NO_CONVERTER = re.compile(r"convert function for op .* not implemented|Unsupported fx node")
_SUBSCRIPT = re.compile(r"aten\W+index(_put_?)?(\.|$)")

_LASTING_WRITE = Cause(
    "refused",
    "Write into an input or a buffer",
    "This write outlives the call. A Core ML model never changes its inputs, and changes a buffer "
    "only as a state, from iOS 18 on. Write into a `clone()` instead, and return that.",
)
_CONSTANT_RESULT = Cause(
    "refused",
    "A result is no tensor",
    "The program returns `None` or a Python number, and a Core ML model returns tensors only.",
)


def of_inputs(source: Source) -> dict[str, Failure]:
    refused = {}
    for op in source.inputs:
        try:
            run_frontend(source.only_input(op))
        except Exception as error:
            refused[op.name] = of_input(op.types[0], error)
    return refused


def of_writes(source: Source) -> dict[str, Failure]:
    refused = {}
    for name, job in source.only_writes().items():
        try:
            run_frontend(job)
        except Exception as error:
            refused[name] = _of_write(failure("convert", error))
    return refused


def _of_write(refusal: Failure) -> Failure:
    message = re.sub(r" You have \d options:.*", "", refusal.message)  # the detail lists them
    return dataclasses.replace(refusal, message=message, cause=_LASTING_WRITE)


def of_results(error: Exception, names: list[str]) -> Failure:
    """Export gives no name to a result that is a constant."""
    return dataclasses.replace(
        failure("convert", error), cause=None if all(names) else _CONSTANT_RESULT
    )


def explained(refusal: Failure, op: TorchOp, given: list[Any]) -> Failure:
    """`given` are the op's operands in MIL."""
    if _NO_CONVERTER.search(refusal.message):
        return dataclasses.replace(refusal, stage="unsupported")
    message, detail = refusal.message, refusal.detail
    if tensors := [f"\n  {variable}" for variable in variables_in(given) if variable.rank]:
        detail += f"\n\nIts tensors in MIL:{''.join(tensors)}"
    data, indices = variables_in(given[:1]), variables_in(given[1:2])
    if _SUBSCRIPT.match(op.kind) and data and indices:
        *others, last = [f"the data has shape {_shape(data[0])}", *map(_index_in_words, indices)]
        message = f"{message.rstrip('.')}. Here {', '.join(others)} and {last}."
    return dataclasses.replace(refusal, message=message, detail=detail)


def _index_in_words(index: Any) -> str:
    return f"the {'mask' if type_of(index).dtype == 'bool' else 'index'} {_shape(index)}"


def _shape(variable: Any) -> str:
    sizes = ["?" if is_symbolic(size) else str(size) for size in variable.shape]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"
