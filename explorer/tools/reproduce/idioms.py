"""Rewrites the ATen calls of an exported or traced program as its author will have written them."""

import dataclasses
import sys
from typing import Any

import torch

from explorer.tools.reproduce.sketch import Sketch, Step, size_of, with_terms

_ALL = slice(None)


def idiomatic(sketch: Sketch) -> Sketch:
    return sketch.with_steps([_rewritten(step) for step in sketch.steps])


def _rewritten(step: Step) -> Step:
    if getattr(step.function, "namespace", None) != "aten":
        return step
    if step.name == "sym_size":
        return dataclasses.replace(step, function=size_of)
    if step.name == "index_put_" and not step.kwargs and step.args[3:] in ((), (False,)):
        x, indices, value = step.args[:3]
        write = _as("__setitem__", dataclasses.replace(step, args=(x, None, value)))
        return with_terms(write, [_ALL if index is None else index for index in indices])
    if not step.kwargs and (terms := _terms(step.name, *step.args[1:])):
        return with_terms(_as("__getitem__", dataclasses.replace(step, args=step.args[:2])), terms)
    if step.inputs and step.inputs[0] is step.args[0] and hasattr(torch.Tensor, step.name):
        return _as(step.name, step)
    if hasattr(torch, step.name):
        return dataclasses.replace(step, function=getattr(torch, step.name), is_operator=False)
    return step


def _as(method: str, step: Step) -> Step:
    function = getattr(torch.Tensor, method)
    return dataclasses.replace(step, function=function, name=method, is_operator=False)


def _terms(name: str, *args: Any) -> list[Any] | None:
    if name == "index":
        return [_ALL if index is None else index for index in args[0]]
    if name == "select":
        axis, term = args
    elif name == "slice":
        axis, start, end, step = args + (0, None, None, 1)[len(args) :]
        term = slice(
            start or None, None if end == sys.maxsize else end, None if step == 1 else step
        )
    else:
        return None
    return [*[_ALL] * axis, term] if axis >= 0 else [..., term, *[_ALL] * (-axis - 1)]
