"""Calls the conversion and PyTorch several times in a row, for a program that writes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from explorer.capture.graph import ancestors, last_writes, producer
from explorer.capture.program import Inputs
from explorer.capture.turns import Turn, attempt, in_turn, is_same
from explorer.diagnose import liveness
from explorer.diagnose.calls import blame, sizes, tensors
from explorer.diagnose.calls.converted import Answer
from explorer.diagnose.calls.further import Further
from explorer.diagnose.calls.ranges import Ranges
from explorer.diagnose.results import Difference, differences
from explorer.report.model import Finding, Source, Unchecked

_LATER_CALLS = 3
_WHAT = "what the program writes into its inputs or its model"
_WAY_OUT = "Pass it as an input, and return its new value."


@dataclass(frozen=True)
class _Series:
    turns: list[Turn]  # the example's first
    forgetful: list[Turn]  # each later call as if it were the first

    def shows_state(self) -> bool:
        pairs = zip(self.turns[1:], self.forgetful, strict=True)
        return any(_first_difference(a.results, b.results) for a, b in pairs)


def check(further: Further, ranges: Ranges) -> None:
    captured, ledger, converted = further.captured, further.ledger, further.converted
    first = captured.first_turn
    if first is None or not (first.written or captured.has_state):
        return
    further.progress("Calling it several times", 0, 0)
    series = _telling_series(further, ranges, first)
    matters = bool(first.written) or (series is not None and series.shows_state())
    if series is None or (matters and not converted.keeps_writes):
        why = (
            "the converter has no way to call it again"
            if series
            else "PyTorch refuses a second call"
        )
        further.lack(_WHAT, why)
        return
    if not series.shows_state() and any(
        _is_placed(further, w) for w in _read_writes(further).values()
    ):
        ledger.unchecked.append(Unchecked(_WHAT, "no later call that was tried reads it"))
    if not matters:
        return
    state, carried = dict(first.state), dict[str, Any]()
    if converted.recipe.artifact:  # a file that takes its buffers as inputs
        carried = _handed_back(further, state, converted.call({}))
    for number, (turn, fresh) in enumerate(zip(series.turns[1:], series.forgetful, strict=True), 2):
        answer = converted.call(turn.inputs, carried)
        if not further.agrees(turn, answer.results) and _forgets(further, fresh, answer):
            _find_forgotten(further, turn, answer, number)
        elif blame.judge(further, turn, answer.results, f"in call {number}", state):
            _find_unreturned(further, turn, answer)
        if ledger.findings or ledger.lacks_calls:
            return
        state |= turn.state
        carried |= _handed_back(further, turn.state, answer)
    ledger.notes.append(
        f"The results of {len(series.turns)} calls in a row match, with what each wrote carried on."
    )


def _telling_series(further: Further, ranges: Ranges, first: Turn) -> _Series | None:
    """The first in which the writes show, if there is one."""
    program, best = further.captured.program, None
    for calls in _series(further, ranges, first):
        turns = in_turn(program, [{}, *calls])
        fresh = (attempt(program, turn.inputs) for turn in turns[1:])
        forgetful = [*itertools.takewhile(bool, fresh)] if further.captured.has_state else turns[1:]
        series = _Series(turns[: len(forgetful) + 1], forgetful)  # type: ignore[arg-type]
        if not forgetful:
            continue
        changed = {n for turn in series.turns[1:] for n in _changed_inputs(further, turn)}
        shows = changed >= _changed_inputs(further, first)
        shows &= series.shows_state() or not further.captured.has_state
        if shows and len(forgetful) == _LATER_CALLS:
            return series
        if best is None or (shows, len(forgetful)) > best[0]:
            best = (shows, len(forgetful)), series
    return best[1] if best else None


def _series(further: Further, ranges: Ranges, first: Turn) -> Iterator[list[Inputs]]:
    """As a decoder is called: new elements, at the positions that follow. Then other ways."""
    examples = {n: x for n, x in further.examples.items() if n not in first.written and x.numel()}
    positions = [n for n, x in examples.items() if tensors.is_counting(x)]
    # After the prompt comes one token at a time.
    along = {s for n in positions for dim in ranges.shapes[n][-1:] for s in dim.free_symbols}
    step = ranges.example | {symbol: ranges.limits[symbol].low for symbol in along}
    shorter = sizes.at(further, ranges, step) if ranges.allows(step) else {}
    calls = range(1, _LATER_CALLS + 1)

    def elements(call: int, like: Inputs, *, masks: bool = False) -> Inputs:
        inputs = {}
        for place, x in like.items():
            if x.is_floating_point() and (masks or not _is_kept(x)):
                inputs[place] = tensors.drawn(examples[place], x.shape, call)
            elif x.dtype == torch.bool and masks:
                inputs[place] = torch.ones_like(x)
            elif tensors.is_integer(x) and place not in positions:
                inputs[place] = tensors.resized(
                    examples[place].flatten().roll(-call), [x.numel()]
                ).view(x.shape)
        return like | inputs

    def following(call: int, like: Inputs, moved: list[int]) -> Inputs:
        inputs = elements(call, like)
        for place in moved:
            length = torch.atleast_1d(like[place]).shape[-1]
            start = int(examples[place].max()) + 1 + (call - 1) * length
            inputs[place] = tensors.counting(like[place], like[place].shape, start)
        return inputs

    if positions and shorter.keys() <= examples.keys():
        for moved in [positions] + [[n] for n in positions] * (len(positions) > 1):
            yield [following(call, examples | shorter, moved) for call in calls]
    integers = {n: x for n, x in examples.items() if tensors.is_integer(x)}
    for masks in False, True:
        for shift in (1, -1) if integers else ():
            yield [
                elements(call, examples, masks=masks)
                | {
                    n: (x + shift * call).clamp(min=int(x.min().clamp(max=0)))
                    for n, x in integers.items()
                }
                for call in calls
            ]
        yield [elements(call, examples, masks=masks) for call in calls]
    yield [{} for _ in calls]


def _is_kept(x: torch.Tensor) -> bool:
    """A mask, unless all its elements are alike, as those of a stand-in for data are."""
    return tensors.is_mask(x) and not bool((x == x.flatten()[0]).all())


def _changed_inputs(further: Further, turn: Turn) -> set[int]:
    before = further.examples | turn.inputs
    return {place for place, new in turn.written.items() if not is_same(new, before[place])}


def _first_difference(
    expected: list[Any], got: list[Any], further: Further | None = None
) -> Difference | None:
    if len(expected) != len(got):
        return Difference(None, "Their numbers differ.", None)
    narrows = further.converted.recipe.converter.narrows if further else {}
    label = further.label if further else ""
    compared = differences([None] * len(got), expected, got, label, narrows=narrows)
    return next((each for each in compared if isinstance(each, Difference)), None)


def _handed_back(further: Further, values: dict[Any, Any], answer: Answer) -> dict[Any, Any]:
    """Those of the values that are among what the conversion gave, in any shape."""
    found = {}
    for key, value in values.items():
        for output in filter(torch.is_tensor, answer.handed_back if torch.is_tensor(value) else ()):
            if output.numel() == value.numel() and key not in found:
                shaped = output.reshape(value.shape)
                if not _first_difference([value], [shaped], further):
                    found[key] = shaped.to(value.dtype)
    return found


def _read_writes(further: Further) -> dict[str, fx.Node]:
    """By the path of each buffer that a result depends on, the node that gives its new value."""
    if (graph := further.captured.graph) is None:
        return {}
    results = [result for result in graph.results if isinstance(result, fx.Node)]
    read = {n.name for n in ancestors(results, lambda u, s: s in liveness.read_arguments(u))}
    writes = last_writes(graph).items()
    return {graph.weights[name]: w for name, w in writes if name in read & graph.weights.keys()}


def _is_placed(further: Further, write: fx.Node) -> bool:
    """Whether it may be other positions that show it."""
    return further.ledger.nodes[producer(write).name].indexing


def _forgets(further: Further, fresh: Turn, answer: Answer) -> bool:
    """A tracer calls the model, and so may start from what that call left."""
    if further.agrees(fresh, answer.results):
        return True
    return further.agrees(in_turn(further.captured.program, [{}, fresh.inputs])[-1], answer.results)


def _find_forgotten(further: Further, turn: Turn, answer: Answer, number: int) -> None:
    assert isinstance(answer.results, list)
    wrong = further.wrong(turn.results, answer.results)
    places = {path: _place_of(further, write) for path, write in _read_writes(further).items()}
    if not places and (first := attempt(further.captured.program, {}, trails=True)):
        sources = first.makers.items()
        places = {path: (blame.node_at(further.ledger, at), at) for path, at in sources}
        places = {path: place for path, place in places.items() if place[1]} or places
    for path, (name, source) in places.items():
        message = (
            f"The write into `{path}` is lost: each call of the converted model starts from the "
            f"same value. {_WAY_OUT} In call {number}: {wrong}"
        )
        _find(further, name, source, message, f"call {number}", turn)


def _find_unreturned(further: Further, turn: Turn, answer: Answer) -> None:
    captured = further.captured
    new = {place: turn.written[place] for place in sorted(_changed_inputs(further, turn))}
    writes, nodes = last_writes(captured.graph) if captured.graph else {}, captured.input_nodes()
    for place in new.keys() - _handed_back(further, new, answer).keys():
        write = writes.get(nodes[place].name) if place in nodes else None
        message = (
            f"The write into the input `{further.names[place]}` is lost: the converted model "
            "neither changes it nor returns its new value. Return it as a result."
        )
        _find(further, *_place_of(further, write), message, "", turn)


def _place_of(further: Further, write: fx.Node | None) -> tuple[str | None, Source | None]:
    """Export may end a write with a copy that no line made."""
    nodes = further.ledger.nodes
    for node in sorted(ancestors([write] if isinstance(write, fx.Node) else []), reverse=True):
        if (shown := nodes.get(producer(node).name)) and shown.role == "op" and shown.source:
            return shown.name, shown.source
    return None, None


def _find(
    further: Further, name: str | None, source: Source | None, message: str, by: str, turn: Turn
) -> None:
    node = further.ledger.nodes.get(name or further.ledger.output or "")
    source = source or further.captured.program.source
    finding = Finding(
        "value",
        node.name if node else None,
        node.op if node else None,
        message,
        file=source.file if source else None,
        line=source.line if source else None,
        source=source,
        shown_by=by,
        witness=further.spelled(turn.inputs) if by else "",
    )
    blame.add(further.ledger, finding)
