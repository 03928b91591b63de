"""Gets a Core ML model's results: from `predict` where there is a runtime, or else from its MIL."""

import functools
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, Program
from coremltools.converters.mil.mil.passes.pass_pipeline import PassPipelineManager

from explorer.converters.coreml.excerpt import Excerpt, carried, held_in, of_program
from explorer.converters.coreml.mil.evaluator import Evaluator, evaluate
from explorer.converters.coreml.types import (
    Array,
    as_array,
    is_constant,
    is_state,
    type_of,
    variables_in,
)
from explorer.converters.failures import failure
from explorer.converters.protocol import Failure, Qualified
from explorer.errors import ExplorerError, first_line

CAN_PREDICT = importlib.util.find_spec("coremltools.libcoremlpython") is not None
"""Only the wheels for macOS have this binding of the runtime."""

ON_CPU = {"compute_units": ct.ComputeUnit.CPU_ONLY}  # the others compute in float16

_NO_EMPTY = "it has an empty tensor, for which MIL does not say what the runtime does"


@dataclass(eq=False)
class Model:
    function: Any  # its MIL, after all passes
    spec: Any = None  # it has none if the conversion stopped at MIL
    package: str | None = None

    @classmethod
    def of(cls, converted: Any) -> "Model":
        if isinstance(converted, Program):
            return cls(converted.functions["main"])
        return cls(
            converted._mil_program.functions["main"], converted._spec, converted.package_path
        )

    @property
    def predicts(self) -> bool:
        return CAN_PREDICT and self.spec is not None

    @property
    def states(self) -> list[Any]:
        return [*filter(is_state, self.function.inputs.values())]

    @functools.cached_property
    def ops(self) -> Excerpt:
        """Its results are followed by what it leaves in each state."""
        results = [*self.function.outputs, *map(held_in, self.states)]
        return of_program(self.function, list(self.function.inputs), results)

    @functools.cached_property
    def rounds(self) -> bool:
        """Whether it has a value of 16 bits."""
        made = (variable for op in self.function.operations for variable in op.outputs)
        kinds = {type_of(v).dtype for v in (*self.function.inputs.values(), *made)}
        return not kinds.isdisjoint(["float16", "int16", "uint16"])

    def feed(self, arguments: list[Any]) -> dict[Any, Array]:
        """The arguments are followed by the value of each state."""
        pairs = zip(self.function.inputs.values(), arguments, strict=True)
        return {variable: as_array(variable, argument) for variable, argument in pairs}


def require_valid(keywords: dict[str, Any]) -> None:
    """Of `runtime=`."""
    if not keywords:
        return
    try:
        ct.models.MLModel(ct.proto.Model_pb2.Model(), **(keywords | {"skip_model_load": True}))
    except Exception as error:
        raise ExplorerError(
            "runtime= goes to coremltools.models.MLModel, which rejects it: "
            f"{first_line(error).rstrip('.')}."
        ) from None


def as_program(excerpt: Excerpt, inputs: dict[Any, Array]) -> tuple[Any, list[Array]]:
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
            source = carried(op)
            results = _copy_op(op, copy) if source is None else [copy(source)]
            copies |= zip(op.outputs, results, strict=True)
        function.set_outputs([mb.identity(x=copy(result)) for result in excerpt.results])
    program = Program()
    program.add_function("main", function)
    # A conversion from MIL leaves out the passes that lower the frontend's own ops.
    PassPipelineManager.apply_pipeline(program, ct.PassPipeline.get_pipeline("frontend_pytorch"))
    return program, list(fed.values())


def _copy_op(op: Any, operand: Callable[[Any], Any]) -> list[Any]:
    """Add the same op to the current block, with `operand` of each of its operands."""
    arguments = {
        name: [*map(operand, given)] if isinstance(given, list | tuple) else operand(given)
        for name, given in op.inputs.items()
    }
    return variables_in(mb._add_op(type(op), **arguments))


def run(model: Model, arguments: list[Any], keywords: dict[str, Any]) -> Qualified | Failure:
    """The arrays of `Model.ops`. `keywords` are those of `MLModel`."""
    inputs = model.feed(arguments)
    if not model.predicts:
        return evaluate(model.ops, inputs)
    if _meets_empty(model.ops, inputs):
        return Failure("unavailable", _NO_EMPTY)
    try:
        results = _predict(model, inputs, keywords)
    except Exception as error:
        return failure("run", error)
    variables = [*model.function.outputs, *model.states]
    return Qualified((as_array(variable, results[variable.name]) for variable in variables), [])


def _meets_empty(excerpt: Excerpt, inputs: dict[Any, Array]) -> bool:
    made = [variable for op in excerpt.ops for variable in op.outputs]
    shapes = [each.shape or () for each in (*inputs.values(), *made, *excerpt.results)]
    if not all(isinstance(size, int | np.integer) for shape in shapes for size in shape):
        shapes += [array.shape for array in Evaluator().every_value(excerpt, inputs).values()]
    return any(size == 0 for shape in shapes for size in shape)


def _predict(model: Model, inputs: dict[Any, Array], keywords: dict[str, Any]) -> Any:
    loaded = ct.models.MLModel(model.package or model.spec, **keywords)
    arrays = {
        v.name: np.atleast_1d(array if array.dtype == np.int32 else array.astype(np.float32))
        for v, array in inputs.items()
    }
    states = {v.name: arrays.pop(v.name) for v in inputs if is_state(v)}
    if not states:
        return loaded.predict(arrays)
    state = loaded.make_state()
    for name, array in states.items():
        state.write_state(name, array)
    results = loaded.predict(arrays, state=state)
    return results | {name: state.read_state(name) for name in states}
