"""Gives a sketch's operands other sizes, and fits its indices and literals to them."""

import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from explorer.tools.reproduce import fills
from explorer.tools.reproduce.fills import Shape, Style
from explorer.tools.reproduce.sketch import (
    SUBSCRIPTS,
    Operand,
    Sketch,
    Step,
    Var,
    mapped,
    terms_of,
    with_terms,
)

Shapes = Mapping[Var, Shape]

SMALLEST = 2  # converters treat an axis of 1 specially, and no wrong element can be read from it

_AXIS_NAMES = frozenset(["dim", "dims", "dim0", "dim1", "dim2", "axis", "dimension"])


def shapes_of(sketch: Sketch) -> dict[Var, Shape]:
    return {var: tuple(operand.value.shape) for var, operand in sketch.operands.items()}


def smaller_shapes(sketch: Sketch) -> Iterator[Shapes]:
    """The boldest first. Equal sizes are likely to be tied, so they first shrink together."""
    shapes = shapes_of(sketch)
    sizes = sorted({size for shape in shapes.values() for size in shape if size > SMALLEST})

    def renamed(new: dict[int, int]) -> Shapes:
        return {var: tuple(min(n, new.get(n, n)) for n in shape) for var, shape in shapes.items()}

    ladders = itertools.repeat(SMALLEST), itertools.count(SMALLEST + 1)
    options = [renamed(dict(zip(sizes, ladder, strict=False))) for ladder in ladders]
    options += [renamed({size: new}) for size in reversed(sizes) for new in _below(size)]
    for var, shape in shapes.items():
        for axis, size in enumerate(shape):
            for new in _below(size):
                options.append(shapes | {var: (*shape[:axis], new, *shape[axis + 1 :])})
    return (option for option in options if option != shapes)


def _below(size: int) -> list[int]:
    steps = SMALLEST, 3, 4, 8, size // 2, size - size // 4, size - size // 16, size - (size <= 8)
    return sorted({step for step in steps if SMALLEST <= step < size})


def resized(sketch: Sketch, shapes: Shapes, style: Style) -> Iterator[Sketch]:
    """With all literals following the sizes, and then with only those in subscripts."""
    refilled = with_shapes(sketch, shapes, style)
    scale = _Scale(sketch, shapes)
    for fits_all in True, False:
        steps = [scale.step(s) if fits_all or s.name in SUBSCRIPTS else s for s in sketch.steps]
        yield refilled.with_steps(steps)


def with_shapes(sketch: Sketch, shapes: Shapes, style: Style) -> Sketch:
    """The same steps on other operands."""
    scale, numbers, indices = _Scale(sketch, shapes), itertools.count(), itertools.count()

    def refilled(var: Var, old: Operand) -> Operand:
        if old.value.dtype == torch.bool:
            new = fills.mask(old, shapes[var], style, scale.others.get(int(old.value.sum())))
        elif is_index(sketch, var) and old.value.numel():
            limit = scale.limit(int(old.value.min()), int(old.value.max()))
            new = fills.index(old, shapes[var], style, limit, next(indices))
        else:
            new = fills.data(old, shapes[var], style, next(numbers))
        return dataclasses.replace(new, held=old.held, dynamic=old.dynamic)

    return sketch.with_operands(refilled)


def is_index(sketch: Sketch, var: Var) -> bool:
    """Integers are, unless they are only read from or assigned."""
    if sketch.operands[var].value.dtype not in (torch.int64, torch.int32):
        return False

    def is_data(step: Step) -> bool:
        if step.name in SUBSCRIPTS:
            return var not in terms_of(step) and var in (step.args[0], *step.args[2:])
        reads = step.name in ("clone", "gather", "index_select", "take")
        return reads and step.args[:1] == (var,)

    return not all(is_data(step) for step in sketch.steps if var in step.inputs)


def with_arguments(step: Step, axes: Callable[[Any], Any], others: Callable[[Any], Any]) -> Step:
    """Change the arguments that name axes in one way, and the rest in another."""
    places = _axis_places(step.name)
    varargs = step.name in ("permute", "flip")
    args = tuple(
        (axes if place in places or (varargs and place) else others)(value)
        for place, value in enumerate(step.args)
    )
    kwargs = {k: (axes if k in _AXIS_NAMES else others)(v) for k, v in step.kwargs.items()}
    return dataclasses.replace(step, args=args, kwargs=kwargs)


@functools.cache
def _axis_places(name: str) -> frozenset[int]:
    packet = getattr(torch.ops.aten, name, None) if not name.startswith("__") else None
    schemas = getattr(packet, "_schemas", {}).values()
    arguments = (pair for schema in schemas for pair in enumerate(schema.arguments))
    return frozenset(place for place, argument in arguments if argument.name in _AXIS_NAMES)


class _Scale:
    """What becomes of a number, given what became of the sizes."""

    def __init__(self, sketch: Sketch, shapes: Shapes) -> None:
        self._sizes: dict[int, int] = {}
        self._indexed: dict[int, int] = {}  # the sizes of the data
        self.others: dict[int, int] = {}  # those that a mask's count may have to match
        for number, (var, old) in enumerate(shapes_of(sketch).items()):
            is_mask = sketch.operands[var].value.dtype == torch.bool
            tables = [self._sizes]
            tables += [self._indexed] * (not is_index(sketch, var))
            tables += [self.others] * (number > 0 and not is_mask)
            for table, (size, new) in itertools.product(tables, zip(old, shapes[var], strict=True)):
                table[size] = min(new, table.get(size, new))

    def limit(self, low: int, high: int) -> int:
        """The least new size of the axes that could have held these indices."""
        holding = [new for size, new in self._indexed.items() if -size <= low and high < size]
        return max(1, min(holding, default=max(self._indexed.values(), default=SMALLEST)))

    def step(self, step: Step) -> Step:
        if all(size == new for size, new in self._sizes.items()):
            return step
        if step.name in SUBSCRIPTS:
            return with_terms(step, [*map(self._term, terms_of(step))])
        if step.name in ("tensor", "as_tensor"):
            return dataclasses.replace(step, args=(self._term(step.args[0]), *step.args[1:]))
        return with_arguments(step, lambda axis: axis, lambda value: mapped(value, self._number))

    def _term(self, term: Any) -> Any:
        if type(term) is int:
            return fills.fitted([term], self.limit(term, term))[0]
        if isinstance(term, list) and term and all(type(part) is int for part in term):
            kept = list(dict.fromkeys([min(term), max(term), *term])) if len(term) > 4 else term
            length = self._sizes.get(len(term), min(len(term), 4))
            return fills.fitted((kept * length)[:length], self.limit(min(term), max(term)))
        if isinstance(term, list):
            return [*map(self._term, term[: self._sizes.get(len(term))])]
        if not isinstance(term, slice):
            return term
        start, stop = self._number(term.start), self._number(term.stop)
        if type(start) is int and start == stop and term.start != term.stop:
            start, stop = (start - 1, stop) if term.start < term.stop else (start, stop - 1)
        return slice(start, stop, min(term.step, 2) if type(term.step) is int else term.step)

    def _number(self, value: Any) -> Any:
        """A size stays that size, and a bound stays on its side of the end."""
        if type(value) is not int or abs(value) <= 1 or value == sys.maxsize:
            return value
        size, sign = abs(value), 1 if value > 0 else -1
        if size in self._sizes:
            return sign * self._sizes[size]
        for first, second in itertools.combinations_with_replacement(self._sizes, 2):
            if first * second == size:
                return sign * self._sizes[first] * self._sizes[second]
        if size > max(self._sizes):
            return sign * min(size, max(self._sizes.values()) + 1)
        return sign * min(size, max(1, self.limit(size, size) - 1))
