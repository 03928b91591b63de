"""Calls the conversion on other elements, for which Python reads or a mask selects otherwise."""

from collections.abc import Iterator

import torch

from explorer.capture import trail
from explorer.capture.captured import Captured
from explorer.capture.internals import pytree
from explorer.capture.trail import Step
from explorer.capture.turns import attempt, is_same
from explorer.diagnose.calls import blame, tensors
from explorer.diagnose.calls.further import Further

_MOST_ATTEMPTS = 48  # eager runs
_MOST_CALLS = 6


def check(further: Further) -> None:
    captured, ledger = further.captured, further.ledger
    if not _may_follow_data(captured) or not (
        example := attempt(captured.program, {}, trails=True)
    ):
        return
    steps = example.trail
    unmoved = {step.source for step in steps if _follows_data(step)}
    moved: set[object] = set()
    choices = [(n, _others(x)) for n, x in further.examples.items() if x.numel()]
    calls = 0
    for _, (place, tensor) in zip(range(_MOST_ATTEMPTS), _in_turn(choices), strict=False):
        if not unmoved or calls == _MOST_CALLS:
            break
        turn = attempt(captured.program, {place: tensor}, trails=True)
        changed = [n for n in trail.changes(steps, turn.trail) if n < len(steps)] if turn else []
        # A selection that is empty is a corner, and for the probe.
        if not turn or _empties(turn.trail) > _empties(steps):
            continue
        if not (new := {(place, steps[n].source) for n in changed} - moved):
            continue
        moved |= new
        unmoved -= {source for _, source in new}
        calls += 1
        further.progress("Running it on other elements", 0, 0)
        if captured.has_state:
            further.converted.restart()
        what = further.spelled(turn.inputs) or f"other elements in {further.names[place]}"
        blame.judge(further, turn, further.converted.call(turn.inputs).results, f"with {what}")
        if ledger.findings or ledger.lacks_calls:
            return


def _may_follow_data(captured: Captured) -> bool:
    """A graph that export made has a symbol for each number that depends on data."""
    if captured.graph is None or captured.traced:
        return True
    values = pytree.tree_leaves([node.meta.get("val") for node in captured.graph.nodes])
    sizes = (n for value in values for n in (value.shape if torch.is_tensor(value) else [value]))
    symbolic = (n for n in sizes if isinstance(n, torch.SymInt | torch.SymFloat | torch.SymBool))
    return any(n.node.expr.free_symbols - captured.symbols.example.keys() for n in symbolic)


def _follows_data(step: Step) -> bool:
    return step.is_sized_by_data or (step.is_read and step.name != "__len__")


def _empties(steps: list[Step]) -> int:
    return sum(not step.is_read and 0 in step.seen for step in steps)


def _in_turn(
    choices: list[tuple[int, Iterator[torch.Tensor]]],
) -> Iterator[tuple[int, torch.Tensor]]:
    """The mildest change to each input, before the next to any."""
    while choices:
        place, others = choices.pop(0)
        if (tensor := next(others, None)) is not None:
            yield place, tensor
            choices.append((place, others))


def _others(example: torch.Tensor) -> Iterator[torch.Tensor]:
    seen = [example]
    for other in _changed(example):
        if not any(is_same(other, each) for each in seen):
            seen.append(other)
            yield other


def _changed(x: torch.Tensor) -> Iterator[torch.Tensor]:
    """Integers keep their sign: whether an index may be negative is the probe's question."""
    flat = x.flatten()
    if x.is_complex():
        yield from (-x, x * 2)
        return
    if x.dtype == torch.bool or (x.numel() > 1 and bool(((x == 0) | (x == 1)).all())):
        for truth in 0, 1:  # one hit fewer, and one more
            for last in (flat == 1 - truth).nonzero()[-1:]:
                yield flat.index_put((last,), torch.tensor(truth, dtype=x.dtype)).view(x.shape)
        yield torch.ones_like(x)
    if x.is_floating_point():
        wide = x.double().nan_to_num(0, 0, 0)
        spread = float(wide.std()) if x.numel() > 1 else 0
        step = spread or float(wide.abs().max()) or 1
        if tensors.is_whole(x):
            yield x + 1
        yield from (x + step / 2, x - step / 2, tensors.drawn(x, x.shape, 1), -x, x * 2)
        yield from (x + 4 * step, x - 4 * step, x * 100, x / 100, torch.zeros_like(x))
    elif x.dtype != torch.bool:
        lower = torch.where(x > 0, x - 1, x)
        yield from (lower, torch.where(x == -1, x - 1, x + 1), flat.roll(1).view(x.shape))
        yield torch.cat([flat[:-1], flat[:1]]).view(x.shape)
        yield torch.cat([flat[:-1], flat[:1] * 0]).view(x.shape)
        yield from (torch.zeros_like(x), x * 2 + 1, x * 10 + 100)
