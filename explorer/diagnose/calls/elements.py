"""Calls the conversion on other elements, for which Python reads or a mask selects otherwise."""

import itertools
from collections.abc import Iterator

import torch

from explorer.capture import trail
from explorer.capture.captured import Captured
from explorer.capture.internals import pytree
from explorer.capture.trail import Step
from explorer.capture.turns import Turn, attempt, is_same
from explorer.diagnose.calls import blame, tensors
from explorer.diagnose.calls.further import Further
from explorer.indexing.rules.story import listed
from explorer.report.model import Unchecked

_MOST_ATTEMPTS = 48  # eager runs
_MOST_CALLS = 12  # after which only another branch gets one
_FAR = 20  # times the example's magnitude, where float16 may fail for another reason


def check(further: Further) -> None:
    captured, recipe = further.captured, further.converted.recipe
    may_trace = captured.traced or not recipe.intercepts
    example = attempt(captured.program, {}, trails=True) if _may_follow_data(captured) else None
    steps = example.trail if example else []
    for turn in itertools.chain(
        _moving(further, steps, may_trace), _fresh(further, steps) if may_trace else ()
    ):
        further.progress("Running it on other elements", 0, 0)
        names = listed([further.names[place] for place in turn.inputs])
        what = further.spelled(turn.inputs) or f"other elements in {names}"
        blame.judge(further, turn, further.converted.first_call(turn.inputs), f"with {what}")
        if further.ledger.findings or further.ledger.lacks_calls:
            return


def _moving(further: Further, steps: list[Step], may_trace: bool) -> Iterator[Turn]:
    """Runs in which Python reads other values, or a mask has other hits."""
    unsettled = {n for n, step in enumerate(steps) if _follows_data(step)}
    choices = [(n, _others(x)) for n, x in further.examples.items() if x.numel()]
    calls, branches = 0, set[int]()
    for place, tensor in itertools.islice(_in_turn(choices), _MOST_ATTEMPTS):
        if not (unsettled or (may_trace and any(step.is_sized_by_data for step in steps))):
            break  # or else Python may yet branch on a number of hits, which reads nothing
        if not (turn := attempt(further.captured.program, {place: tensor}, trails=True)):
            continue
        changed = [*trail.changes(steps, turn.trail)]
        ends = (
            each[changed[-1]] if changed[-1] < len(each) else None for each in (steps, turn.trail)
        )
        branch = set() if not changed or trail.is_same_call(*ends) else {changed[-1]} - branches
        is_worth = calls < _MOST_CALLS and not _is_far(tensor, further.examples[place])
        is_worth &= _empties(turn.trail) <= _empties(steps)
        if branch or (is_worth and unsettled.intersection(changed)):
            calls, branches = calls + 1, branches | branch
            # A number may yet reach a threshold, unless this was one.
            unsettled -= {
                n for n in changed if n < len(steps) and (branch or not steps[n].is_number)
            }
            yield turn
    places = (steps[n].source for n in sorted(unsettled) if steps[n].name == "__bool__")
    for source in dict.fromkeys(filter(None, places)):
        if not source.text.startswith("assert"):
            what = f"the other branch at {source.label}:{source.line}"
            further.ledger.unchecked.append(Unchecked(what, "no input that was tried takes it"))


def _fresh(further: Further, steps: list[Step]) -> Iterator[Turn]:
    """A trace also fixes what torch itself reads, as in `torch.tensor([x[0], x[1]])`."""
    floats, integers = {}, {}
    for place, x in further.examples.items():
        if x.numel() and x.is_floating_point() and not tensors.is_whole(x):
            floats[place] = x if tensors.is_mask(x) else tensors.drawn(x, x.shape, 2)
        elif x.numel() == 1 and tensors.is_integer(x):
            integers[place] = next(_others(x))
    for inputs in [floats | integers, floats][: 1 + bool(integers)]:
        turn = attempt(further.captured.program, inputs, trails=bool(steps)) if inputs else None
        if turn and _empties(turn.trail) <= _empties(steps):
            yield turn
            return


def _is_far(tensor: torch.Tensor, example: torch.Tensor) -> bool:
    return tensor.is_floating_point() and bool(tensor.abs().max() > _FAR * example.abs().max() + 1)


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
    """A selection that is empty is a corner, and for the probe."""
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
        yield from (torch.ones_like(x), torch.zeros_like(x))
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
