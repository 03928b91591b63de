"""Runs and lists a finished model, for `Converter`: one that was just converted, or a file's."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from coremltools.converters.mil.mil import Operation, Var, types

from explorer.converters.coreml import gaps, notes, precision, runtime
from explorer.converters.coreml.conversion import Converted, tensors_in
from explorer.converters.coreml.excerpt import operands
from explorer.converters.coreml.mil.evaluator import Evaluator
from explorer.converters.coreml.options import Options
from explorer.converters.coreml.package import Package
from explorer.converters.coreml.runtime import Model
from explorer.converters.coreml.source import patched
from explorer.converters.coreml.types import Array, is_constant, is_state, type_of
from explorer.converters.functions import CannotRunError
from explorer.converters.listing import Listing, Origin, Value
from explorer.converters.protocol import Failure, Qualified, in_place_of
from explorer.errors import ExplorerError

_BOOL_RESULT = "__pre__output__fp32__cast"
_ADDED_BY_PASSES = re.compile(rf"(_cast_(fp16|u?int16)|{_BOOL_RESULT})+$")


def run(converted: Converted | Package, args: Any, **keywords: Any) -> list[Array]:
    """Each call goes on from the states that the one before it left."""
    model, tensors = _model(converted, keywords), tensors_in(args)
    if isinstance(converted, Package):
        outcome = _call(converted, model, tensors, keywords)
    else:
        outcome = converted.call(tensors, keywords, lambda op: None)
    if isinstance(outcome, list):
        pairs = zip(model.function.outputs, outcome, strict=True)
        results = [_as_computed(converted, model, *pair) for pair in pairs]
        if (
            isinstance(outcome, Qualified) and outcome.harm
        ):  # in float16, its infinity would pass for any large number
            results = [x.astype(np.float32) if np.isinf(x).any() else x for x in results]
        return in_place_of(outcome, results)
    if outcome.stage == "unavailable":
        raise CannotRunError(outcome.message)
    raise RuntimeError(outcome.detail)


def inside(converted: Converted | Package, args: Any, **keywords: Any) -> dict[str, list[Array]]:
    """From its MIL, on macOS too. It leaves the states as they are."""
    model, tensors = _model(converted, keywords), tensors_in(args)
    if model is not _listed(converted):
        return {}  # `listing` is not told of the runtime, and shows the default function
    if isinstance(converted, Package):
        arguments = _arguments(
            converted, model, tensors, converted.states(model).for_a_look(tensors)
        )
    else:
        arguments = [*tensors, *converted.states.for_a_look(tensors)]
    values = Evaluator().every_value(model.ops, model.feed(arguments))
    made = [[v] for v in model.function.inputs.values()] + [op.outputs for op in model.ops.ops]
    return {
        _name(variables[0]): [_as_computed(converted, model, v, values[v]) for v in variables]
        for variables in made
        if all(v in values for v in variables)
    }


def caveat(converted: Converted | Package, options: Options, keywords: Options) -> str | None:
    if isinstance(converted, Package):
        unchecked = converted.unchecked(keywords)
    else:
        runtime.require_valid(keywords)
        unchecked = [*gaps.of_options(converted.options, keywords, converted.signature)]
    return "; ".join(map(str, unchecked)) or None


def _model(converted: Converted | Package, keywords: Options) -> Model:
    if isinstance(converted, Package):
        return converted.function(keywords.get("function_name"))
    if isinstance(converted.exact, Failure):
        raise CannotRunError(converted.exact.message)
    return converted.exact


def _arguments(package: Package, model: Model, tensors: list[Any], states: list[Any]) -> list[Any]:
    if (arguments := package.arguments(model, tensors, states)) is None:
        raise CannotRunError("the model takes or gives other things than tensors, such as images")
    return arguments


def _call(
    package: Package, model: Model, tensors: list[Any], keywords: Options
) -> list[Array] | Failure:
    states, count = package.states(model), len(model.function.outputs)
    try:
        arguments = _arguments(package, model, tensors, states.current)
    except ExplorerError as error:  # the example's have passed, so these are other sizes
        return Failure("run", str(error), str(error))
    if isinstance(outcome := runtime.run(model, arguments, keywords), Failure):
        return outcome
    states.advance(tensors, outcome[count:])
    if not model.rounds:
        return in_place_of(outcome, outcome[:count])
    judged = precision.judge(model, arguments, lambda op: _name(op.outputs[0]))
    results = Qualified(outcome[:count], judged.doubts, judged.harm)
    results.only_rounds = not (judged.harm or judged.gap)
    return results


def _listed(converted: Converted | Package) -> Model:
    exact = None if isinstance(converted, Package) else converted.exact
    return exact if isinstance(exact, Model) else converted.model


def _as_computed(
    converted: Converted | Package, model: Model, variable: Any, array: Array
) -> Array:
    """In the dtype that tells how exact it is, and not in the one that a model must return."""
    source = variable.op.x if variable.op and variable.op.op_type == "cast" else None
    if source is not None and source.name.endswith(_BOOL_RESULT):
        return array.astype(bool)
    if isinstance(converted, Package) and model.rounds and array.dtype == np.float32:
        with np.errstate(over="ignore"):
            half = array.astype(np.float16)
        return half if np.array_equal(np.isinf(half), np.isinf(array)) else array
    return array


def listing(converted: Converted | Package) -> Listing:
    function = _listed(converted).function
    is_exported = (
        converted.is_exported if isinstance(converted, Package) else converted.signature.is_exported
    )
    values = [
        Value(_name(v), "weight" if is_state(v) else "input", [], [type_of(v)], line)
        for line, v in enumerate(function.inputs.values(), 1)
    ]
    line = max(len(function.inputs), 1) + 2
    with patched(Operation, "var_to_str", _without_weights):
        text = function.to_str("main").strip()
        for op in function.operations:
            printed = op.indented_str().count("\n")
            if op.outputs and (
                printed or _is_weight(op.outputs[0]) or op.outputs[0] in function.outputs
            ):
                used = (_name(v) for v in operands(op) if _is_listed(v))
                values.append(
                    Value(
                        _name(op.outputs[0]),
                        op.op_type if printed else "weight",
                        list(dict.fromkeys(used)),
                        [*map(type_of, op.outputs)],
                        line if printed else None,
                        _origin(op) if is_exported and printed else None,
                    )
                )
            line += printed
    listed = Listing(text, values, [*map(_name, function.outputs)], notes=[notes.on_values()])
    if isinstance(converted, Package):
        arguments = [*map(_name, converted.takers(converted.model))]
        return replace(listed, sizes=converted.sizes(), arguments=arguments)
    return listed


def _name(variable: Any) -> str:
    """An op with several results goes by its first."""
    return f"%{(variable.op.outputs[0] if variable.op else variable).name}"


def _is_listed(variable: Any) -> bool:
    return variable.op is None or variable.op.op_type != "const" or _is_weight(variable)


def _is_weight(variable: Any) -> bool:
    return is_constant(variable) and bool(variable.rank) and bool(types.is_float(variable.dtype))


def _without_weights(original: Any, variable: Any) -> Any:
    """MIL prints the elements of a small constant."""
    is_hidden = isinstance(variable, Var) and _is_weight(variable)
    return f"%{variable.name}" if is_hidden else original(variable)


def _origin(op: Any) -> Origin | None:
    """The op that gives a node's result is named after it. The others are numbered by kind."""
    name = _ADDED_BY_PASSES.sub("", op.outputs[0].name)
    is_made_up = re.fullmatch(rf"{op.op_type}_\d+|.*_to_(fp16|fp32|u?int16)", name)
    return None if is_made_up else Origin(node=name)
