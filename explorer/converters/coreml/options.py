"""Reads the keywords of `coremltools.convert`, as far as they speak of the program."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import coremltools as ct
import numpy as np
import torch
from coremltools.converters.mil.input_types import InputType
from coremltools.converters.mil.mil import types

from explorer.converters.coreml.plain import PER_PROGRAM
from explorer.converters.intercepting import leaves
from explorer.errors import ExplorerError
from explorer.indexing.rules.story import count, listed

Options = dict[str, Any]

_CASTS = "common::add_fp16_cast", "common::add_int16_cast"


@dataclass(frozen=True)
class Argument:
    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    fixed: frozenset[int] = frozenset()  # the axes whose size an export has built in


@dataclass(frozen=True)
class Signature:
    """What the options of a conversion have to fit."""

    arguments: list[Argument]
    buffers: Mapping[str, torch.Tensor] = field(default_factory=dict)  # that can be states
    is_exported: bool = False  # then each of those is one, whether or not it is declared


def declared(options: Options, key: str) -> list[Any]:
    """The entries of `inputs`, `outputs` or `states`."""
    given = options.get(key)
    entries = [] if given is None else leaves(given)
    kinds: Any = ct.StateType if key == "states" and entries else InputType
    fits = all(isinstance(e, kinds) or (key == "outputs" and isinstance(e, str)) for e in entries)
    if not (fits and isinstance(given, (list | tuple if key == "states" else list) | None)):
        wanted = "ct.StateType" if key == "states" else "ct.TensorType or ct.ImageType"
        raise ExplorerError(f"options[{key!r}] must be a list of {wanted}.")
    return entries


def shared(options: Options) -> Options:
    """Those that fit any program."""
    return {key: value for key, value in options.items() if key not in PER_PROGRAM}


def shapes_of(entry: Any) -> list[tuple[Any, ...]]:
    """Each of numbers and `RangeDim`s."""
    if entry.shape is None:
        return []
    return [each.shape for each in getattr(entry.shape, "shapes", [entry.shape])]


def shapes_in(array: Any) -> list[tuple[Any, ...]]:
    """The same from a model's description of an input, if that is flexible."""
    if ranges := array.shapeRange.sizeRanges:
        bounds = ((each.lowerBound, each.upperBound) for each in ranges)
        return [tuple(low if low == high else ct.RangeDim(low, high) for low, high in bounds)]
    return [tuple(each.shape) for each in array.enumeratedShapes.shapes]


def flexible_axes(entry: Any) -> list[int]:
    sizes = () if entry.shape is None else entry.shape.symbolic_shape
    return [axis for axis, size in enumerate(sizes) if types.symbolic.is_symbolic(size)]


def is_neural_network(options: Options) -> bool:
    kind, target = options.get("convert_to"), options.get("minimum_deployment_target")
    is_old = isinstance(target, ct.target) and target < ct.target.iOS15
    return kind == "neuralnetwork" or (kind is None and is_old)


def state_names(options: Options, signature: Signature) -> list[str]:
    """In the order of the model's inputs."""
    named = [state.name for state in declared(options, "states")]
    return named or [*signature.buffers] * signature.is_exported


def require_fit(options: Options, signature: Signature) -> None:
    """Or the model would be another than the program, through no fault of the converter."""
    inputs, arguments = declared(options, "inputs"), signature.arguments
    if inputs and len(inputs) != len(arguments):
        raise ExplorerError(
            f"options['inputs'] declares {count(len(inputs), 'input')}, but the program is given "
            f"{count(len(arguments), 'tensor')}: {', '.join(a.name for a in arguments)}."
        )
    for entry, argument in zip(inputs, arguments, strict=False):
        if entry.shape is None and not signature.is_exported:
            raise ExplorerError(
                f"options['inputs'] gives {argument.name} no shape. A trace needs it."
            )
        require_taken(argument, shapes_of(entry), entry.dtype, "options['inputs']")
        if fixed := sorted(argument.fixed.intersection(flexible_axes(entry))):
            raise ExplorerError(
                f"options['inputs'] makes axis {fixed[0]} of {argument.name} flexible, but the "
                "export has fixed its size. Name that axis in dynamic_shapes= too."
            )
    _require_buffers(declared(options, "states"), signature)
    declared(options, "outputs")


def require_taken(argument: Argument, shapes: list[tuple[Any, ...]], dtype: Any, by: str) -> None:
    """An integer may go in as a float, which is what Core ML takes by default."""
    if problem := refusal(argument.name, argument.shape, shapes, by):
        raise ExplorerError(f"{problem}.")
    is_integer = dtype is not None and not types.is_float(dtype)
    loses = argument.dtype.is_floating_point or (
        dtype == types.bool and argument.dtype != torch.bool
    )
    if is_integer and loses:
        given = str(argument.dtype).removeprefix("torch.")
        raise ExplorerError(
            f"{argument.name} is {given}, but {by} has {types.builtin_to_string(dtype)}."
        )


def refusal(
    name: str, shape: tuple[int, ...], shapes: list[tuple[Any, ...]], by: str
) -> str | None:
    """Says so if the shape is none of those that are declared."""
    if not shapes or any(allows(each, shape) for each in shapes):
        return None
    return f"{name} has the shape {shape}, but {by} has {' or '.join(map(_shape_text, shapes))}"


def allows(declared: tuple[Any, ...], shape: tuple[int, ...]) -> bool:
    def within(size: Any, given: int) -> bool:
        if isinstance(size, ct.RangeDim):
            return bool(size.lower_bound <= given and not 0 <= size.upper_bound < given)
        return bool(types.symbolic.is_symbolic(size) or size == given)

    shape = shape or (1,) * len(declared[:1])  # a model takes no input of rank 0
    return len(declared) == len(shape) and all(map(within, declared, shape))


def _shape_text(shape: tuple[Any, ...]) -> str:
    sizes = [
        f"{size.lower_bound}..{size.upper_bound if size.upper_bound >= 0 else ''}"
        if isinstance(size, ct.RangeDim)
        else str(size)
        for size in shape
    ]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def _require_buffers(states: list[Any], signature: Signature) -> None:
    buffers = signature.buffers
    for state in states:
        if state.name not in buffers:
            which = "that the program writes into" if signature.is_exported else "of the model"
            known = f"Those are {listed([*map(repr, buffers)])}" if buffers else "There is none"
            raise ExplorerError(
                f"options['states'] names {state.name!r}, which is no buffer {which}. {known}."
            )
        buffer = Argument(state.name, tuple(buffers[state.name].shape), buffers[state.name].dtype)
        require_taken(buffer, shapes_of(state), None, "options['states']")
    missing = buffers.keys() - {state.name for state in states}
    if states and signature.is_exported and missing:
        raise ExplorerError(
            f"options['states'] leaves out {min(missing)!r}, which the program writes into."
        )


def exact(options: Options, signature: Signature) -> Options:
    """The same conversion without float16, so that rounding is not taken for a fault."""
    options = copy.deepcopy(options)
    if not is_neural_network(options):  # which has no other precision
        options["compute_precision"] = ct.precision.FLOAT32
    if isinstance(pipeline := options.get("pass_pipeline"), ct.PassPipeline):
        for name in _CASTS:  # they are left out, and then must have no options
            pipeline.get_all_options().pop(name, None)
    if inputs := declared(options, "inputs"):
        options["inputs"] = [*map(_unrounded, inputs)]
    for key in "outputs", "classifier_config", "package_dir":
        options.pop(key, None)
    if names := state_names(options, signature):
        options["states"] = [state_for(name, signature.buffers[name], np.float32) for name in names]
        if options.get("minimum_deployment_target"):  # with none there is no state in any case
            options["convert_to"] = "milinternal"  # the backend takes float16 states only
    return options


def is_exact(options: Options, signature: Signature) -> bool:
    """Whether the conversion that was asked for does not round either."""
    is_single = options.get("compute_precision") == ct.precision.FLOAT32
    declares = state_names(options, signature) or options.keys() != shared(options).keys()
    return (is_single or is_neural_network(options)) and not declares


def state_for(name: str, buffer: torch.Tensor, dtype: Any) -> Any:
    return ct.StateType(ct.TensorType(shape=tuple(buffer.shape), dtype=dtype), name=name)


def _unrounded(entry: Any) -> Any:
    """In place of an image, the tensor that its preprocessing is to give."""
    dtype = None if entry.dtype == types.fp16 else entry.dtype
    return ct.TensorType(entry.name, entry.shape, dtype)
