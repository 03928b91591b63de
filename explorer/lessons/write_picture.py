"""The picture of a write: the tensor before and after, and which value went where."""

import dataclasses

import numpy as np

from explorer.lessons import elision, grids
from explorer.report.lesson import Axis, Grid, Link, Picture
from explorer.semantics.access import Stepped, flatten, select
from explorer.semantics.derivation import Derivation
from explorer.semantics.operand import Array
from explorer.semantics.writes import Write

_LARGEST_SEARCH = 200_000  # index entries to look through, for each cell
_WRITERS_SHOWN = 8


def picture(derivation: Derivation, budget: int) -> Picture | None:
    write, source = derivation.write, derivation.source
    assert write is not None
    assert source is not None
    if write.targets[-1].search_size() > _LARGEST_SEARCH:
        return None
    _, shown, _ = grids.sample(write.targets, budget)
    total = elision.cell_count(shown)
    positions = elision.positions_of(shown)
    before = grids.elements_at(source, grids.follow([write.base], positions, total).origins, total)
    after = list(map(grids.label, before.tolist()))
    cells, rows, collisions = [], [], []
    for cell in range(0 if write.lost else total):
        writers = _writers(write, [int(at[cell]) for at in positions])
        if len(writers):
            after[cell] = _outcome(write, before[cell], writers)
            cells += [cell] * len(writers[-_WRITERS_SHOWN:])
            rows += writers[-_WRITERS_SHOWN:].tolist()
            collisions += [cell] if len(writers) > 1 else []

    targets = list(np.array(rows, np.int64).reshape(len(rows), len(write.targets[-1].shape)).T)
    indices, entries = grids.index_grids(grids.follow(write.targets, targets, len(rows)), budget)
    value, values = _value_grid(derivation, write, targets, len(rows), budget)
    axes = write.base.axes
    return Picture(
        source=Grid(source.name, axes, shown, list(map(grids.label, before.tolist()))),
        result=Grid("result", axes, shown, after),
        links=[Link(cell, cell, entries[n], values[n]) for n, cell in enumerate(cells)],
        indices=indices,
        value=value,
        collisions=collisions,
    )


def _writers(write: Write, position: list[int]) -> Array:
    """The positions among the targets that write here. Only the last access can have several."""
    found = np.array([position], np.int64)
    for access in write.targets:
        found = access.readers(found[0].tolist())
        if not len(found):
            break
    return found


def _value_positions(write: Write, targets: list[Array], count: int) -> list[Array]:
    if count == 0:
        return [np.zeros(0, np.int64)] * len(write.value.shape)
    return [np.broadcast_to(at, count) for at in select(write.value_selectors, targets)]


def _outcome(write: Write, before: Array, writers: Array) -> str:
    """A number, or a formula in the value's elements when those were not given."""
    positions = _value_positions(write, list(writers.T), len(writers))
    values = grids.elements_at(write.value, positions, len(writers))
    if write.value.values is not None:
        with np.errstate(all="ignore"):
            return grids.label(
                write.outcome(before * 1, values * 1) if write.combine != "=" else values[-1]
            )
    names = [_element_name(write, flat) for flat in values[-_WRITERS_SHOWN:]]
    if not write.accumulates:
        return (
            names[-1]
            if write.combine == "="
            else f"{grids.label(before)}{write.combine[0]}{names[-1]}"
        )
    terms = [
        *[grids.label(before)] * write.include_self,
        *(names if len(names) <= 3 else ["…", names[-1]]),
    ]
    sign = {"sum": "+", "prod": "*"}.get(write.combine)
    return sign.join(terms) if sign else f"{write.combine.removeprefix('a')}({','.join(terms)})"


def _element_name(write: Write, flat: int) -> str:
    return f"{write.value.name}{flat}" if write.value.shape else write.value.name


def _value_grid(
    derivation: Derivation, write: Write, targets: list[Array], count: int, budget: int
) -> tuple[Grid, list[int | None]]:
    value = write.value
    positions = _value_positions(write, targets, count)
    shown = elision.covering(value.shape, positions, budget)
    selection = write.targets[-1].axes
    axes: list[Axis] = [
        dataclasses.replace(selection[selector.axis], size=size, from_data=False)
        if isinstance(selector, Stepped)
        else derivation.story.axis(size, "new")
        for selector, size in zip(write.value_selectors, value.shape, strict=True)
    ]
    grid = grids.grid(value, axes, shown)
    if value.values is None:
        flat = np.broadcast_to(flatten(elision.positions_of(shown), value.shape), len(grid.cells))
        grid = dataclasses.replace(grid, cells=[_element_name(write, at) for at in flat])
    return grid, list(elision.cells_at(shown, positions, count))
