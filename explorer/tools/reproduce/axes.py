"""Takes axes out of a sketch's operands, and terms out of its subscripts."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import torch

from explorer.tools.reproduce.fills import Shape
from explorer.tools.reproduce.resizing import shapes_of, with_arguments
from explorer.tools.reproduce.sketch import (
    SUBSCRIPTS,
    Operand,
    Sketch,
    Step,
    Var,
    terms_of,
    with_terms,
)

_ALL = slice(None)


def with_fewer_axes(sketch: Sketch) -> Iterator[Sketch]:
    """Guesses, most of which PyTorch will refuse."""
    shapes, inner = shapes_of(sketch), sketch.shapes() or {}
    for var, shape in shapes.items():
        for axis in range(len(shape)) if len(shape) > 1 else ():
            edited = [_without_axis(sketch, step, axis, len(shape), inner) for step in sketch.steps]
            for group in _groups(shapes, var, axis):
                for steps in edited, sketch.steps:
                    yield _flattened(sketch, group).with_steps(steps)


def with_fewer_terms(sketch: Sketch) -> Iterator[Sketch]:
    for place, step in enumerate(sketch.steps):
        terms = terms_of(step) if step.name in SUBSCRIPTS else []
        for number, term in enumerate(terms):
            options: list[list[Any]] = [[]] if term is None or term is ... else [[_ALL]]
            if isinstance(term, slice):
                start, stop, stride = term.start, term.stop, term.step
                options += [[slice(None, stop, stride)], [slice(start, None, stride)]]
                options += [[slice(start, stop)]]
            for option in options:
                simpler = [*terms[:number], *option, *terms[number + 1 :]]
                if option != [term] and any(each not in (_ALL, ...) for each in simpler):
                    steps = list(sketch.steps)
                    steps[place] = with_terms(step, simpler)
                    yield sketch.with_steps(steps)


def _groups(shapes: dict[Var, Shape], var: Var, axis: int) -> list[dict[Var, int]]:
    """The axes that may have to go with this one: counted from the left, or from the right."""
    size = shapes[var][axis]
    groups = [{var: axis}]
    for place in axis, axis - len(shapes[var]):
        fitting = (v for v, s in shapes.items() if len(s) > 1 and -len(s) <= place < len(s))
        groups.append({v: place % len(shapes[v]) for v in fitting if shapes[v][place] in (size, 1)})
    return groups


def _flattened(sketch: Sketch, group: dict[Var, int]) -> Sketch:
    def change(var: Var, operand: Operand) -> Operand:
        if var not in group or not operand.value.shape[axis := group[var]]:
            return operand
        dynamic = {n - (n > axis): dim for n, dim in operand.dynamic.items() if n != axis}
        value = operand.value.select(axis, _telling_place(operand.value, axis)).clone()
        return dataclasses.replace(operand, value=value, formula=None, dynamic=dynamic)

    return sketch.with_operands(change)


def _telling_place(value: torch.Tensor, axis: int) -> int:
    """That of a NaN or else of the least element, which may be the one negative index."""
    if value.is_complex() or not value.numel():
        return 0
    if value.dtype == torch.bool:  # a part with both kinds of element, if there is one
        parts = value.movedim(axis, 0).flatten(1)
        return int((parts.any(1) & ~parts.all(1)).int().argmax())
    return int(torch.unravel_index(value.double().argmin(), value.shape)[axis])


def _without_axis(
    sketch: Sketch, step: Step, axis: int, rank: int, inner: dict[Var, Shape]
) -> Step:
    if not step.inputs or len(inner.get(step.inputs[0], ())) != rank:
        return step
    if step.name in SUBSCRIPTS:
        terms = terms_of(step)
        widths = [_width(sketch, term, inner) for term in terms]
        first = 0
        for number, (term, width) in enumerate(zip(terms, widths, strict=True)):
            if first == axis and width == 1:
                return with_terms(step, [*terms[:number], *terms[number + 1 :]] or [_ALL])
            first += rank - sum(widths) if term is ... else width
        return step

    def moved(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [moved(part) for part in value if type(part) is not int or part % rank != axis]
        if type(value) is not int:
            return value
        return value - (value > axis) if value >= 0 else value + (value < axis - rank)

    if step.name in ("permute", "flip") and len(step.args) > 2:
        step = dataclasses.replace(step, args=(step.args[0], list(step.args[1:])))
    return with_arguments(step, moved, lambda value: value)


def _width(sketch: Sketch, term: Any, inner: dict[Var, Shape]) -> int:
    """How many axes it consumes."""
    operand = sketch.operands.get(term) if isinstance(term, Var) else None
    if operand and operand.value.dtype == torch.bool:
        return len(inner[term])
    return int(term is not None and term is not ... and not isinstance(term, bool))
