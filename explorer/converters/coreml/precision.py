"""Tells the harm that float16 does to a model from its ordinary rounding.

The model is evaluated as it is, and with no rounding at all. Where the two differ, it is evaluated
with no rounding but for one of float16's limits at a time. A limit that changes the results alone
is a fault. What no limit explains is rounding, however far an `argmax` or a deep model takes it.
"""

import bisect
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from coremltools.converters.mil.mil import types
from torch import Tensor

from explorer.converters.coreml import twins
from explorer.converters.coreml.excerpt import Excerpt, leading_to
from explorer.converters.coreml.mil.evaluator import Evaluator, StoppedError, widened
from explorer.converters.coreml.runtime import Model
from explorer.converters.coreml.types import INFINITY, is_constant
from explorer.converters.intercepting import leaves
from explorer.report.lesson import Cause

RULE = "float16"
"""That of each cause which is named here."""

_NARROW = types.fp16, types.int16, types.uint16
_HALF = torch.finfo(torch.float16)
_SENTINEL = 1e38  # from here on, Core ML takes a constant for an infinity
_TOLERANCE = 1e-2
_POSITIONS = "indices", "begin", "end"
_REMEDY = (
    "Convert with compute_precision=ct.precision.FLOAT32, or keep these ops in float32 with "
    "ct.transform.FP16ComputePrecision(op_selector=...)."
)


@dataclass(frozen=True)
class Loss:
    op: Any | None  # of the model's MIL
    message: str
    cause: Cause


@dataclass(frozen=True)
class Judgement:
    results: list[Tensor] | None  # its own, where rounding does not explain them. None if it stops
    loss: Loss | None = None
    gap: str | None = None


def _differing(got: Tensor, wanted: Tensor, tolerance: float = _TOLERANCE) -> Tensor:
    if got.shape != wanted.shape:
        return torch.tensor(True)
    if not (wanted.is_floating_point() and got.is_floating_point()):
        return got != wanted
    got, wanted = (torch.where(x.abs() >= _SENTINEL, x * math.inf, x) for x in (got, wanted))
    sizes = wanted[(wanted.abs() <= _HALF.max) & (wanted != 0)].abs()
    floor = tolerance * float(sizes.median()) if sizes.numel() else 0
    return ~got.isclose(wanted, tolerance, floor + _HALF.tiny, equal_nan=True)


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
        lambda exact, rounded: (exact != rounded) & rounded.isfinite() & (exact % 1 == 0).all(),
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

    def constant(self, variable: Any, user: Any) -> Tensor:
        rounded = super().constant(variable, user)
        if variable.dtype != types.fp16:
            return rounded
        exact = self._constants.exact(variable)
        if exact is None:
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
    model: Model, arguments: list[Any], twin: Model | None = None, expected: list[Any] | None = None
) -> Judgement:
    """`twin` is the same conversion in float32, and `expected` has its results and states."""
    return _Trial(model, arguments, twin, expected).judge()


class _Trial:
    def __init__(
        self, model: Model, arguments: list[Any], twin: Model | None, expected: list[Any] | None
    ) -> None:
        self._inputs: Mapping[Any, Any] = dict(zip(model.ops.inputs, arguments, strict=True))
        self._count = len(model.ops.results)
        # A wrong position is a fault even where its neighbours hold much the same.
        self._watched = replace(model.ops, results=[*model.ops.results, *_positions(model.ops)])
        self._constants = twins.Constants(twin)
        self._expected = None if expected is None else [*map(widened, expected)]
        self._twin_rounds = twin is not None and twin.rounds

    def judge(self) -> Judgement:
        unrounded, rounding = _Unrounded(self._constants), _Counting()
        exact, own = self._run(unrounded), self._run(rounding)
        results = None
        if self._expected and not isinstance(own, StoppedError):
            results = [*map(_beyond_rounding, own, self._expected)]
        for outcome in own, exact:
            if isinstance(outcome, StoppedError) and outcome.failure.stage == "unavailable":
                return Judgement(results, gap=outcome.failure.message)
        if isinstance(exact, StoppedError):
            return Judgement(results, _stopped(own) if isinstance(own, StoppedError) else None)
        wanted = [*(self._expected or exact[: self._count]), *exact[self._count :]]
        wrong = None if isinstance(own, StoppedError) else [*map(_differing, own, wanted)]
        if wrong is not None and not any(each.any() for each in wrong):
            return Judgement(results)
        for limit in _LIMITS:
            if loss := self._by_limit(limit, exact, wrong):
                return Judgement(results, loss)
        if isinstance(own, StoppedError):
            return Judgement(None, _stopped(own))
        if loss := self._by_rounding(own, wanted, rounding.made, unrounded.made):
            return Judgement(results, loss)
        if self._twin_rounds or not any(
            _differing(*pair).any() for pair in zip(exact, wanted, strict=True)
        ):
            return Judgement(results)
        message = (
            "Even with no rounding, the model gives other results than its float32 conversion."
        )
        if self._constants.missing:
            return Judgement(results, gap="its rounded constants may be why its results differ")
        return Judgement(results, Loss(None, message, _cause("Changed by the float16 conversion")))

    def _run(self, evaluator: Evaluator) -> list[Tensor] | StoppedError:
        try:
            return evaluator.run(self._watched, self._inputs)
        except StoppedError as stopped:
            return stopped

    def _by_limit(
        self, limit: _Limit, exact: list[Tensor], wrong: list[Tensor] | None
    ) -> Loss | None:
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
        return Loss(everywhere.reached[first], message, _cause(limit.title))

    def _by_rounding(
        self, own: list[Tensor], wanted: list[Tensor], made: dict[Any, int], usual: dict[Any, int]
    ) -> Loss | None:
        """Such as the logarithm of what was rounded to 0. A mask that flips makes no infinity."""
        triples = zip(self._watched.results, own, wanted, strict=True)
        lost = [variable for variable, got, sound in triples if _has_lost(got, sound)]
        sources = leading_to(self._watched, lost)
        if not (op := next((op for op in sources if made.get(op, 0) > usual.get(op, 0)), None)):
            return None
        message = (
            f"The model computes in float16, and here its {op.op_type} makes NaN or an infinity "
            "of operands that were rounded."
        )
        return Loss(op, message, _cause("NaN or infinity in float16"))


def _beyond_rounding(got: Tensor, wanted: Tensor) -> Tensor:
    return got.where(_differing(got, wanted), wanted) if got.shape == wanted.shape else got


def _has_lost(got: Tensor, wanted: Tensor) -> bool:
    is_finite = wanted.abs() < _SENTINEL if wanted.is_floating_point() else wanted == wanted
    if got.shape != wanted.shape:
        return bool(is_finite.all() and not got.isfinite().all())
    return bool(((is_finite & ~got.isfinite()) | (got.isnan() & ~wanted.isnan())).any())


def _stopped(error: Any) -> Loss:
    message = f"With the model's own casts to 16 bits, {error.failure.message}."
    return Loss(error.op, message, _cause("No result in 16 bits"))


def _cause(title: str) -> Cause:
    return Cause(RULE, title, _REMEDY, "Its MIL was evaluated with and without float16.")


def _positions(excerpt: Excerpt) -> Iterator[Any]:
    for op in excerpt.ops:
        given = (op.inputs.get(name) for name in _POSITIONS)
        yield from (v for v in given if v is not None and not is_constant(v))
