"""Builds Core ML models, and gets their results: from `predict` where there is a runtime."""

import importlib.util
from typing import Any

import coremltools as ct
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, Program
from coremltools.converters.mil.mil.passes.pass_pipeline import PassPipelineManager

from explorer.converters.coreml import inference
from explorer.converters.coreml.excerpt import Excerpt, of_program
from explorer.converters.coreml.frontend import forget_names
from explorer.converters.coreml.source import Job
from explorer.converters.coreml.types import Array, as_array, is_constant
from explorer.converters.failures import failure
from explorer.converters.protocol import Failure

CAN_PREDICT = importlib.util.find_spec("coremltools.libcoremlpython") is not None
"""Only the wheels for macOS have this binding of the runtime."""


def build(job: Job, *, exact: bool) -> Any:
    """With `exact`, in float32 on the CPU, so that rounding is not taken for a fault."""
    forget_names()
    if not exact:
        return job.convert(skip_model_load=True)
    precision, units = ct.precision.FLOAT32, ct.ComputeUnit.CPU_ONLY
    return job.convert(compute_precision=precision, compute_units=units)


def as_program(excerpt: Excerpt, inputs: dict[Any, Array]) -> tuple[Job, list[Array]]:
    """The excerpt as a program of its own, and its arguments. Constants stay constants."""
    fed = {v: array for v, array in inputs.items() if not is_constant(v)}
    # A model takes no input of rank 0.
    parameters = {
        f"input_{number}": mb.placeholder(array.shape or (1,), variable.dtype)
        for number, (variable, array) in enumerate(fed.items())
    }
    with Function(parameters, opset_version=excerpt.target) as function:
        copies = {
            variable: parameter if variable.rank else mb.squeeze(x=parameter)
            for variable, parameter in zip(fed, function.inputs.values(), strict=True)
        }

        def copy(variable: Any) -> Any:
            if variable in copies:
                return copies[variable]
            return inputs[variable][()] if variable in inputs else variable.val

        for op in excerpt.ops:
            copies |= zip(op.outputs, inference.copy_op(op, copy), strict=True)
        function.set_outputs([mb.identity(x=copy(result)) for result in excerpt.results])
    program = Program()
    program.add_function("main", function)
    # A conversion from MIL leaves out the passes that lower the frontend's own ops.
    PassPipelineManager.apply_pipeline(program, ct.PassPipeline.get_pipeline("frontend_pytorch"))
    return Job(program), list(fed.values())


def final_ops(model: Any) -> Excerpt:
    """A built model's MIL, after all passes."""
    function = model._mil_program.functions["main"]
    return of_program(function, list(function.inputs), list(function.outputs))


def run(model: Any, arguments: list[Any]) -> list[Array] | Failure:
    function = model._mil_program.functions["main"]
    pairs = zip(function.inputs.values(), arguments, strict=True)
    inputs = {variable: as_array(variable, argument) for variable, argument in pairs}
    if not CAN_PREDICT:
        return inference.infer(final_ops(model), inputs)
    try:
        results = model.predict({variable.name: array for variable, array in inputs.items()})
    except Exception as error:
        return failure("run", error)
    return [as_array(variable, results[variable.name]) for variable in function.outputs]
