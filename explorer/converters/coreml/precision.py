"""Tells the harm that float16 does to a model from its ordinary rounding.

The model is evaluated as it is, and with no rounding at all. Where the two differ, it is evaluated
with no rounding but for one of float16's limits at a time. A limit that changes the results alone
is a fault. What no limit explains is rounding, however far an `argmax` or a deep model takes it.
"""

import bisect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from coremltools.converters.mil.mil import types
from torch import Tensor

from explorer.converters.coreml import twins
from explorer.converters.coreml.excerpt import Excerpt, leading_to
from explorer.converters.coreml.mil.evaluator import Evaluator, StoppedError, widened
from explorer.converters.coreml.plain import HALF_RULE
from explorer.converters.coreml.runtime import Model
from explorer.converters.coreml.types import INFINITY, is_constant
from explorer.converters.intercepting import leaves
from explorer.converters.protocol import Harm
from explorer.report.lesson import Cause
from explorer.report.model import Unchecked

_NARROW = types.fp16, types.int16, types.uint16
_HALF = torch.finfo(torch.float16)
_SENTINEL = 1e38  # from here on, Core ML takes a constant for an infinity
_WHOLE_UP_TO = 2048
_TOLERANCE = 1e-2
_POSITIONS = "indices", "begin", "end"
_REMEDY = (
    "Convert with compute_precision=ct.precision.FLOAT32, or keep these ops in float32 with "
    "ct.transform.FP16ComputePrecision(op_selector=...)."
)


@dataclass(frozen=True)
class Judgement:
    harm: Harm | None
    results: list[Tensor] | None  # the model's, but for those elements that are only rounded
    gap: str | None  # why the harm could not be told from rounding
    doubts: list[Unchecked]  # of the evaluator, without those that rounding makes


def _differing(got: Tensor, wanted: Tensor, tolerance: float = _TOLERANCE) -> Tensor:
    if got.shape != wanted.shape:
        return torch.tensor(True)
    if not (wanted.is_floating_point() and got.is_floating_point()):
        return got != wanted
    got, wanted = (torch.where(x.abs() >= _SENTINEL, x * math.inf, x) for x in (got, wanted))
    sizes = wanted[(wanted.abs() <= _HALF.max) & (wanted != 0)].abs()
    floor = tolerance * float(sizes.median()) if sizes.numel() else 0
    return ~got.isclose(wanted, tolerance, floor + _HALF.tiny, equal_nan=True)


def _is_whole(tensor: Tensor) -> bool:
    return not tensor.is_floating_point() or not tensor.frac().any()


def _is_ruined(got: Tensor, wanted: Tensor) -> Tensor:
    """The smallest numbers are lost all over a sound model, and that too may flip a threshold."""
    if got.shape != wanted.shape or not wanted.is_floating_point():
        return torch.tensor(False)
    differing = _differing(got, wanted, 10 * _TOLERANCE)
    return differing & (2 * differing.sum() > wanted.count_nonzero())


@dataclass(frozen=True)
class _Limit:
    title: str
    effect: str
    reaches: Callable[[Tensor, Tensor], Tensor]  # the elements, given them exact and rounded
    shows: Callable[[Tensor, Tensor], Tensor] = _differing
    is_sure: bool = False  # see `Harm`


_LIMITS = (
    _Limit(
        "Overflow in float16",
        "a number beyond 65,504 becomes an infinity",
        lambda exact, rounded: exact.isfinite() & ~rounded.isfinite(),
    ),
    _Limit(
        "Whole number changed by 16 bits",
        "a whole number, such as an index, becomes another: float16 holds them only up to 2,048, "
        "and int16 up to 32,767",
        lambda exact, rounded: (exact != rounded) & rounded.isfinite() & _is_whole(exact),
        is_sure=True,
    ),
    _Limit(
        "Underflow in float16",
        "numbers below 0.00006 lose their digits, or become 0",
        lambda exact, rounded: (exact != rounded) & (exact.abs() < _HALF.tiny),
        _is_ruined,
    ),
)


class _Counting(Evaluator):
    """Notes where an op makes an infinity or a NaN of operands that have none."""

    def __init__(self) -> None:
        super().__init__()
        self.made: dict[Any, int] = {}

    def computed(self, op: Any, given: dict[str, Any]) -> Any:
        result = super().computed(op, given)
        outputs = leaves(result, Tensor)
        if not all(x.isfinite().all() for x in outputs):
            inputs = leaves([*given.values()], Tensor)
            if not any(x.isnan().any() for x in inputs):
                is_finite = all(x.isfinite().all() for x in inputs)
                new = (~x.isfinite() if is_finite else x.isnan() for x in outputs)
                self.made[op] = sum(int(each.sum()) for each in new)
        return result


class _Unrounded(_Counting):
    """But for the elements that a limit reaches, in the first `most` values where it does."""

    def __init__(
        self, constants: twins.Constants, limit: _Limit | None = None, most: float = math.inf
    ) -> None:
        super().__init__()
        self._constants, self._limit, self._most = constants, limit, most
        self.reached: list[Any] = []  # ops
        self._with_large: set[Any] = set()  # ops with a large constant that no twin vouches for
        self.is_blind = False  # such a constant has met whole numbers

    def computed(self, op: Any, given: dict[str, Any]) -> Any:
        if op in self._with_large:
            operands = leaves([*given.values()], Tensor)
            scales_a_mask = sum(int((x.long().abs() > 1).sum()) for x in operands) == 1
            self.is_blind |= all(map(_is_whole, operands)) and not scales_a_mask
        return super().computed(op, given)

    def constant(self, variable: Any, user: Any) -> Tensor:
        rounded = super().constant(variable, user)
        if variable.dtype != types.fp16:
            return rounded
        exact = self._constants.exact(variable)
        if exact is None:
            if ((rounded >= _WHOLE_UP_TO) & rounded.isfinite()).any():
                self._with_large.add(user)
            exact = rounded.clamp(-float(INFINITY), float(INFINITY))
        return self._mixed(exact, rounded, user)

    def stored(self, variable: Any, value: Tensor) -> Tensor:
        if variable.dtype not in _NARROW:
            return super().stored(variable, value)
        if self._limit is None:
            return value
        user = variable.op or next(iter(variable.child_ops), None)
        return self._mixed(value, super().stored(variable, value), user)

    def _mixed(self, exact: Tensor, rounded: Tensor, op: Any) -> Tensor:
        if self._limit is None or len(self.reached) >= self._most:
            return exact
        if not (reached := self._limit.reaches(exact, rounded)).any():
            return exact
        self.reached.append(op)
        return torch.where(reached, rounded, exact)


def judge(
    model: Model,
    arguments: list[Any],
    place: Callable[[Any], str | None],
    twin: Model | None = None,
    expected: list[Any] | None = None,
) -> Judgement:
    """`place` names an op of the model for the report.

    `twin` is the same conversion in float32, and `expected` has its results and states.
    """
    return _Trial(model, arguments, place, twin).judge(expected)


class _Trial:
    def __init__(
        self,
        model: Model,
        arguments: list[Any],
        place: Callable[[Any], str | None],
        twin: Model | None,
    ) -> None:
        self._inputs = dict(zip(model.ops.inputs, arguments, strict=True))
        # A wrong position is a fault even where its neighbours hold much the same.
        self._watched = replace(model.ops, results=[*model.ops.results, *_positions(model.ops)])
        self._place, self._twin, self._constants = place, twin, twins.Constants(twin)
        self._unrounded, self._rounding = _Unrounded(self._constants), _Counting()

    def judge(self, expected: list[Any] | None) -> Judgement:
        exact, own = self._run(self._unrounded), self._run(self._rounding)
        known = [*map(widened, expected or [])]
        results = None if isinstance(own, StoppedError) else [*map(_beyond_rounding, own, known)]
        stops = (each.failure for each in (own, exact) if isinstance(each, StoppedError))
        gap = next((stop.message for stop in stops if stop.stage == "unavailable"), None)
        found = gap or self._examine(own, exact, known)
        if found is None and self._unrounded.is_blind:
            found = "a constant beyond 2,048 may have been another whole number"
        harm, gap = (None, found) if isinstance(found, str) else (found, None)
        return Judgement(harm, results, gap, self._unrounded.doubts)

    def _examine(
        self,
        own: list[Tensor] | StoppedError,
        exact: list[Tensor] | StoppedError,
        known: list[Tensor],
    ) -> Harm | str | None:
        """A text says why it cannot tell."""
        if isinstance(own, StoppedError):
            message = f"With the model's own casts to 16 bits, {own.failure.message}."
            harm = None if isinstance(exact, StoppedError) else self._by_limits(exact, None)
            return replace(
                harm or self._harm(own.op, message, "No result in 16 bits"), is_sure=True
            )
        if isinstance(exact, StoppedError):
            return f"without its rounding, {exact.failure.message}"
        wanted = [*known, *exact[len(known) :]]
        wrong = [*map(_differing, own, wanted)]
        if not any(each.any() for each in wrong):
            return None
        if harm := self._by_limits(exact, wrong) or self._by_rounding(own, wanted):
            return harm
        # If the program itself rounds, then the evaluation with no rounding is another program.
        is_sound = not any(each.any() for each in map(_differing, exact, known))
        if is_sound or (self._twin and self._twin.rounds):
            return None
        if self._constants.missing:
            return "its results differ, perhaps only because its constants are rounded"
        message = "Even with no rounding, the model gives other results than it does in float32."
        return self._harm(None, message, "Changed by the conversion to float16")

    def _by_limits(self, exact: list[Tensor], wrong: list[Tensor] | None) -> Harm | None:
        return next(filter(None, (self._by_limit(each, exact, wrong) for each in _LIMITS)), None)

    def _harm(self, op: Any, message: str, title: str, *, is_sure: bool = False) -> Harm:
        cause = Cause(HALF_RULE, title, _REMEDY, "Its MIL was evaluated with and without float16.")
        return Harm(op and self._place(twins.needing(op)), message, cause, is_sure)

    def _run(self, evaluator: Evaluator) -> list[Tensor] | StoppedError:
        try:
            return evaluator.run(self._watched, self._inputs)
        except StoppedError as stopped:
            return stopped

    def _by_limit(
        self, limit: _Limit, exact: list[Tensor], wrong: list[Tensor] | None
    ) -> Harm | None:
        """On the first op at which the limit matters. `wrong` marks what the model gets wrong."""

        def harms(evaluator: _Unrounded) -> bool:
            if isinstance(outcome := self._run(evaluator), StoppedError):
                return wrong is None
            shown = [*map(limit.shows, outcome, exact)]
            return any((a & b).any() for a, b in zip(shown, wrong or shown, strict=True))

        everywhere = _Unrounded(self._constants, limit)
        if not harms(everywhere) or not everywhere.reached:
            return None
        first = bisect.bisect_left(
            range(1, len(everywhere.reached)),
            True,
            key=lambda most: harms(_Unrounded(self._constants, limit, most)),
        )
        message = f"The model computes in float16, and here {limit.effect}."
        return self._harm(everywhere.reached[first], message, limit.title, is_sure=limit.is_sure)

    def _by_rounding(self, own: list[Tensor], wanted: list[Tensor]) -> Harm | None:
        """Such as the logarithm of what was rounded to 0. A mask that flips makes no infinity."""
        triples = zip(self._watched.results, own, wanted, strict=True)
        lost = [variable for variable, got, sound in triples if _has_lost(got, sound)]
        sources = leading_to(self._watched, lost)
        made, usual = self._rounding.made, self._unrounded.made
        if not (op := next((op for op in sources if made.get(op, 0) > usual.get(op, 0)), None)):
            return None
        message = (
            f"The model computes in float16, and here its {op.op_type} makes NaN or an infinity "
            "of operands that were rounded."
        )
        return self._harm(op, message, "NaN or infinity in float16")


def _beyond_rounding(got: Tensor, wanted: Tensor) -> Tensor:
    return got.where(_differing(got, wanted), wanted) if got.shape == wanted.shape else got


def _has_lost(got: Tensor, wanted: Tensor) -> bool:
    is_finite = wanted.abs() < _SENTINEL if wanted.is_floating_point() else wanted == wanted
    if got.shape != wanted.shape:
        return bool(is_finite.all() and not got.isfinite().all())
    return bool(((is_finite & ~got.isfinite()) | (got.isnan() & ~wanted.isnan())).any())


def _positions(excerpt: Excerpt) -> Iterator[Any]:
    for op in excerpt.ops:
        given = (op.inputs.get(name) for name in _POSITIONS)
        yield from (v for v in given if v is not None and not is_constant(v))
