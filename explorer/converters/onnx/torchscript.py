"""How the TorchScript exporter calls a model. Importing this loads no ONNX package."""

from __future__ import annotations

import dataclasses
import inspect
import itertools
from collections.abc import Mapping
from typing import Any

import torch

from explorer.capture.internals import pytree
from explorer.capture.program import Program
from explorer.errors import ExplorerError

_EVAL = "The TorchScript exporter puts a model into eval mode, so that is what was examined."


def as_called(program: Program, options: Mapping[str, Any]) -> Program:
    if options.get("dynamo", True) or program.exported or program.script:
        return program
    if options.get("dynamic_shapes"):
        raise ExplorerError(
            "With dynamo=False the exporter takes dynamic_axes, and no dynamic_shapes."
        )
    function, shapes = program.function, program.dynamic_shapes
    signature = _signature(function)
    args, kwargs = program.args, keywords(function, program.args, program.kwargs)
    if kwargs:
        rest = [*signature.parameters.values()][len(args) :]
        # It passes them by position, with the defaults of those in between.
        for each in itertools.takewhile(
            lambda p: kwargs and p.kind == p.POSITIONAL_OR_KEYWORD, rest
        ):
            args += (kwargs.pop(each.name, each.default),)
        if shapes is not None:
            given = signature.bind(*program.args, **program.kwargs).arguments
            named = shapes if isinstance(shapes, dict) else dict(zip(given, shapes, strict=False))
            shapes = dict.fromkeys(signature.bind(*args, **kwargs).arguments) | named
    program = dataclasses.replace(program, args=args, kwargs=kwargs, dynamic_shapes=shapes)
    layers = function.modules() if isinstance(function, torch.nn.Module) else ()
    if "EVAL" not in str(options.get("training", "EVAL")) or not any(m.training for m in layers):
        return program
    module = program.copy(share_weights=True).module.eval()
    return dataclasses.replace(program, function=module, notes=[*program.notes, _EVAL])


def keywords(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """In the order of the signature, with the defaults that become inputs too."""
    parameters = [*_signature(function).parameters.values()][len(args) :]
    ordered = {
        each.name: kwargs.get(each.name, each.default)
        for each in parameters
        if each.name in kwargs
        or (each.kind == each.POSITIONAL_OR_KEYWORD and _is_input(each.default))
    }
    return ordered | kwargs


def _is_input(default: Any) -> bool:
    return any(isinstance(x, torch.Tensor | int | float) for x in pytree.tree_leaves(default))


def _signature(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(getattr(function, "forward", function))
    except (TypeError, ValueError):  # a builtin
        return inspect.signature(lambda *args, **kwargs: None)


def file_inputs(program: Program, inputs: dict[str, Any]) -> dict[str, Any]:
    """`inputs`, which has each leaf of the arguments, as this exporter would number them."""
    named = iter(inputs.items())
    ordered = dict(next(named) for _ in pytree.tree_leaves(program.args))
    given = {k: dict(next(named) for _ in pytree.tree_leaves(v)) for k, v in program.kwargs.items()}
    for key, value in keywords(program.function, program.args, program.kwargs).items():
        defaults = enumerate(pytree.tree_leaves(value))
        ordered |= given.get(key) or {f"{key}_{n}" if n else key: leaf for n, leaf in defaults}
    return ordered
