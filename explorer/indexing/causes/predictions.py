"""Tests whether an explanation gives exactly the elements that the converter gave."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from explorer.indexing.causes.misreadings import Indexing, Misreading, misreadings
from explorer.indexing.rules.access import flat_origins, flatten, open_grid, select
from explorer.indexing.rules.operand import Array
from explorer.indexing.rules.writes import Write


@dataclass(frozen=True)
class Run:
    """What went into the converted op, and what came out."""

    data: Array
    output: Array
    filler: Array  # what a read outside a buffer gives
    margin: int  # for how many bytes, at most
    eps: float  # of the op's dtype, which NumPy may not have
    value: Array | None = None


def origins_of(misreading: Misreading) -> Array | None:
    return flat_origins(misreading.chain, wrap=misreading.wrap) if misreading.chain else None


def reads_from(origins: Array, run: Run) -> bool:
    """Whether the output holds the elements at these flat positions, and filler for the rest."""
    if origins.shape != run.output.shape:
        return False
    inside = (origins >= 0) & (origins < run.data.size)
    # Past the margin of filler, anything may lie.
    distance = np.maximum(-origins, origins - run.data.size)
    in_margin = ~inside & (distance < min(run.data.size, run.margin // 8) + 1)
    outside = run.output[in_margin]  # a kernel may turn a byte of filler into True
    return bool(
        _same(run.data.reshape(-1)[origins[inside]], run.output[inside]).all()
        and (outside == run.filler if outside.itemsize > 1 else outside != 0).all()
        and (inside | in_margin).any()
    )


def miswritings(op: Indexing, write: Write, run: Run) -> Iterator[Misreading]:
    """The ways of getting this write wrong that give the converter's output."""
    assert run.value is not None
    before = run.data.reshape(-1)[flat_origins([write.base])]
    targets = flat_origins(write.targets)
    grid = open_grid([range(n) for n in targets.shape])
    chosen = (
        flatten(select(write.value_selectors, grid), run.value.shape) if targets.size else targets
    )
    values = np.broadcast_to(run.value.reshape(-1)[chosen], targets.shape)
    adds = write.combine == "sum"

    def named(rule: str, title: str, right: str, wrong: str) -> Misreading:
        return Misreading(rule, title, right, wrong, run.output.shape)

    def in_order(places: Array) -> Array:
        """The value's elements one after another, running off the end of its buffer."""
        assert run.value is not None
        padding = np.full(max(places.size - run.value.size, 0), run.filler, run.value.dtype)
        return np.append(run.value, padding)[: places.size].reshape(places.shape)

    def gives(places: Array, written: Array, *, add: bool) -> bool:
        return _writes(before, places, written, run, add=add)

    if before.shape != run.output.shape:
        return
    if _same(before, run.output).all():
        yield named(
            "write-lost", "Write lost", "the selected elements change", "left the tensor as it was"
        )
    if write.accumulates and gives(targets, values, add=False):
        right = "every value is combined with what its target holds, repeats included"
        yield named(
            "overwrite-instead-of-accumulate",
            "Overwrite instead of accumulate",
            right,
            "overwrote each target",
        )
    if adds and gives(targets, before.reshape(-1)[targets] + values, add=False):
        right = "a target that is named several times gets all of its values added"
        yield named("repeats-added-once", "Repeats added once", right, "added only one of them")
    if not write.accumulates and gives(targets, values, add=True):
        right, wrong = "each value replaces its target", "added the values to their targets"
        yield named(
            "accumulate-instead-of-overwrite", "Accumulate instead of overwrite", right, wrong
        )
    if gives(targets, in_order(targets), add=adds):
        right = "the value is broadcast to the selection's shape"
        wrong = "took its elements one after another, as if it had that shape already"
        yield named("value-not-broadcast", "Value not broadcast", right, wrong)
    for misreading in misreadings(op):
        if misreading.rule == "index-ignored" or (places := origins_of(misreading)) is None:
            continue
        options = [in_order(places)]
        with contextlib.suppress(ValueError):
            options.append(np.broadcast_to(run.value, places.shape))
        if any(gives(places, written, add=adds) for written in options):
            yield misreading


def _writes(before: Array, places: Array, written: Array, run: Run, *, add: bool) -> bool:
    inside = (places >= 0) & (places < before.size)
    places, written, after = places[inside], written[inside], run.output.reshape(-1)
    if add:
        total = before.astype(np.float64).reshape(-1)
        np.add.at(total, places, written)
        scale = np.abs(before).astype(np.float64).reshape(-1)
        np.add.at(scale, places, np.abs(written))
        return bool((_same(total, after) | (np.abs(total - after) <= 4 * run.eps * scale)).all())
    # Of colliding writes, any may have won.
    explained = _same(before.reshape(-1), after)
    explained[places] = False
    explained[places[_same(after[places], written)]] = True
    return bool(explained.all())


def _same(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))
