"""Takes some steps out of a sketch, with the values that the others gave them."""

from collections.abc import Collection, Iterator
from typing import Any

import torch

from explorer.tools.reproduce.sketch import ESCAPES, Operand, Sketch, Step, Var


def cut(sketch: Sketch, places: Collection[int]) -> Sketch:
    kept = _without_unused_numbers(sketch, places)
    made = {var for place in kept for var in sketch.steps[place].results}
    private = {var for var, operand in sketch.operands.items() if operand.private}
    overwritten: set[Var] = set()
    operands: dict[Var, Operand] = {}
    numbers: dict[Var, int] = {}
    for place, values in sketch.running(sketch.before(kept)):
        step = sketch.steps[place]
        for var in step.inputs if place in kept else ():
            if var in made or var in operands:
                continue
            if not isinstance(values[var], torch.Tensor):
                numbers[var] = values[var]
            elif var in sketch.operands and var not in overwritten:
                operands[var] = sketch.operands[var]
            else:
                is_private = not private.isdisjoint((var, sketch.base(var)))
                operands[var] = _operand(sketch, values[var], private=is_private)
        written = [sketch.base(step.writes)] if step.writes else []
        overwritten.update(written)
        # Memory that nothing wrote may hold anything of the user's.
        reveals = step.has_data_as_numbers or "empty" in step.name
        if reveals or not private.isdisjoint((*step.inputs, *map(sketch.base, step.inputs))):
            private.update((*step.results, *written))
    steps = [sketch.steps[p].with_variables(lambda v: numbers.get(v, v)) for p in sorted(kept)]
    part = _with_copies(Sketch(operands, tuple(steps), ()), spared=sketch.operands.keys())
    returned = [var for var in sketch.results if var in made]
    return Sketch(part.operands, part.steps, tuple(dict.fromkeys([*returned, *_unread(part)])))


def _without_unused_numbers(sketch: Sketch, places: Collection[int]) -> set[int]:
    kept: set[int] = set()
    used: set[Var] = set()
    for place in sorted(places, reverse=True):
        step = sketch.steps[place]
        if not step.is_number or step.results[0] in used:
            kept.add(place)
            used.update(step.inputs)
    return kept


def _operand(sketch: Sketch, value: torch.Tensor, *, private: bool) -> Operand:
    """An axis is taken to be dynamic if it has the size of one that is."""
    dims = {
        operand.value.shape[axis]: dim
        for operand in sketch.operands.values()
        for axis, dim in operand.dynamic.items()
    }
    dynamic = {axis: dims[size] for axis, size in enumerate(value.shape) if size in dims}
    copy = value.clone(memory_format=torch.contiguous_format)
    return Operand(copy, private=private, dynamic=dynamic)


def _with_copies(sketch: Sketch, spared: Collection[Var]) -> Sketch:
    """Converters treat a write into an input differently, so the cut must not make one."""
    written = [var for var in sketch.operands if var in sketch.written and var not in spared]
    fresh: dict[Any, Var] = {var: Var() for var in written}
    copies = [Step(torch.Tensor.clone, "clone", (fresh[var],), {}, (var,)) for var in written]
    operands = {fresh.get(var, var): operand for var, operand in sketch.operands.items()}
    return Sketch(operands, (*copies, *sketch.steps), sketch.results)


def _unread(sketch: Sketch) -> list[Var]:
    """What would go unchecked unless it were returned."""
    pending: dict[Var, None] = {}
    for step in sketch.steps:
        for var in step.inputs:
            pending.pop(var, None)
        made = step.inputs if step.name in ESCAPES else step.results
        pending |= dict.fromkeys([sketch.base(step.writes)] if step.writes else made)
    return list(pending)


def widening(sketch: Sketch, place: int) -> Iterator[set[int]]:
    """Ever larger parts around one step."""
    for depth in 0, 1, 2, 4:
        yield sketch.before([place], depth)
    users = [user for user, needs in enumerate(sketch.needs) if place in needs]
    yield sketch.before([place, *users], 2)
    yield sketch.before([place])


def with_fewer_steps(sketch: Sketch) -> Iterator[Sketch]:
    """Leaves out halves, then quarters, down to single steps; and then single results."""
    places = range(len(sketch.steps))
    size = len(places) // 2
    while size:
        for start in places[::size]:
            part = cut(sketch, [*places[:start], *places[start + size :]])
            if 0 < len(part.steps) < len(sketch.steps) and part.results:
                yield part
        size //= 2
    for result in sketch.results if len(sketch.results) > 1 else ():
        others = tuple(var for var in sketch.results if var is not result)
        yield Sketch(sketch.operands, sketch.steps, others)
