"""Compares a converter's results with PyTorch's: those of one op, and those of a program."""

import functools
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import fx

from explorer.capture.graph import FOLDED, ancestors, dtype_name, producer
from explorer.capture.reference import Reference
from explorer.capture.unwritten import without
from explorer.diagnose import tolerance, values
from explorer.diagnose.undefined import Freedom
from explorer.report.model import Values
from explorer.report.shape import Shape

if TYPE_CHECKING:
    from explorer.diagnose.case import Case


@dataclass(frozen=True)
class Misshapen:
    expected: Shape
    actual: Shape


@dataclass(frozen=True)
class Difference:
    """How one of the program's results differs. `values` is None when its shape does."""

    result: Any
    words: str
    values: Values | None
    # PyTorch's elements, the converter's, and the mask of those that nothing wrote.
    sides: tuple[torch.Tensor, torch.Tensor, torch.Tensor | None] | None = None

    @property
    def brief(self) -> str:
        """It quotes no element, since those may be the model's weights."""
        return self.values.tally() if self.values else self.words.rstrip(".")


def compare(
    wanted: Any,
    got: Any,
    tolerance_for: Callable[[torch.Tensor], tolerance.Tolerance | None],
    narrows: Mapping[str, str],
    *,
    is_size: bool = False,
    allows: Callable[[torch.Tensor], torch.Tensor] | None = None,
    unwritten: torch.Tensor | None = None,
    window: bool = False,
) -> Values | Misshapen:
    """The one way in which a converter's result is held against PyTorch's."""
    expected, actual = values.as_tensor(wanted), values.as_tensor(got)
    if is_size or not isinstance(wanted, torch.Tensor):
        actual = actual.squeeze()  # converters hold a number in whatever shape suits them
    expected = _as_documented(narrows, expected, actual)
    if expected.shape != actual.shape:
        return Misshapen(Shape(expected.shape), Shape(actual.shape))
    expected, actual = without(expected, unwritten), without(actual, unwritten)
    if expected.is_complex() and actual.is_complex():
        expected, actual = (torch.view_as_real(x.resolve_conj()) for x in (expected, actual))
        return values.compare(expected, actual, tolerance.for_program(None, expected, strict=False))
    allowed = allows(actual) if allows else None
    return values.compare(expected, actual, tolerance_for(expected), allowed=allowed, window=window)


def _as_documented(
    narrows: Mapping[str, str], expected: torch.Tensor, actual: torch.Tensor
) -> torch.Tensor:
    """PyTorch's floats, rounded as the converter says that it rounds them."""
    is_meant = is_documented(narrows, dtype_name(expected.dtype), dtype_name(actual.dtype))
    loses_bits = expected.is_floating_point() and actual.itemsize < expected.itemsize
    return expected.to(actual.dtype) if is_meant and loses_bits else expected


def is_documented(narrows: Mapping[str, str], wanted: str, got: str) -> bool:
    """In one step or two: float64 may become float32, and that float16."""
    narrower = narrows.get(wanted, "")
    return got in (narrower, narrows.get(narrower)) and bool(got)


def agrees(outcome: Values | Misshapen) -> bool:
    return isinstance(outcome, Values) and not outcome.differing


def of_result(
    result: fx.Node,
    reference: Reference,
    got: Any,
    narrows: Mapping[str, str],
    *,
    freedom: Freedom | None = None,
    slack: float = 0,
    window: bool = False,
) -> Values | Misshapen:
    """For one of an op's `result_nodes`, to that op's own tolerance."""
    op = producer(result)
    number: Any = 0 if op is result else result.args[1]
    allows = functools.partial(freedom.allows, number) if freedom and freedom.allows else None

    def tolerance_for(expected: torch.Tensor) -> tolerance.Tolerance | None:
        found = tolerance.for_op(result, *reference.arguments(op), expected)
        return found and found.plus(slack)

    wanted, mask = value_of(result, reference), reference.unwritten_in(result)
    return compare(
        wanted, got, tolerance_for, narrows, allows=allows, unwritten=mask, window=window
    )


def value_of(result: fx.Node, reference: Reference) -> Any:
    """Already while the pass is at the op that gives it."""
    op = producer(result)
    return reference.values[op.name] if op is result else reference.values[op.name][result.args[1]]


def differences(
    results: list[Any],
    expected: list[Any],
    actual: list[Any],
    subject: str,
    *,
    narrows: Mapping[str, str] | None = None,
    strict: bool = False,
    drawn: Container[fx.Node] = (),
    unwritten: Mapping[str, Any] | None = None,
) -> Iterator[Difference | Values]:
    """A `Values` for each of a program's results that agrees, or else a `Difference`.

    `unwritten` is that of a finished `Reference`, or what `unwritten_elements` gives.
    """
    for number, (result, wanted, got) in enumerate(zip(results, expected, actual, strict=True)):
        if not isinstance(wanted, torch.Tensor | int | float):
            continue
        node = result if isinstance(result, fx.Node) else None
        mask = unwritten.get(node.name) if unwritten and node else None
        outcome = compare(
            wanted,
            got,
            functools.partial(tolerance.for_program, node, strict=strict),
            narrows or {},
            is_size=bool(node and node.meta.get(FOLDED) and not getattr(wanted, "ndim", 0)),
            unwritten=mask,
            window=node in drawn,
        )
        which = f"In result {number}: " if len(results) > 1 else ""
        if isinstance(outcome, Misshapen):
            shapes = f"{outcome.actual} where PyTorch gives {outcome.expected}"
            yield Difference(result, f"{which}{subject} gives {shapes}.", None)
        elif outcome.differing:
            ours, theirs = (without(values.as_tensor(each), mask) for each in (wanted, got))
            words = which + values.in_words(outcome, subject)
            yield Difference(result, words, outcome, (ours, theirs.reshape(ours.shape), mask))
        else:
            yield outcome


def together(agreeing: list[Values]) -> Values:
    """One count for several results that all agree."""
    rule = next((entry.rule for entry in agreeing if entry.rule != "exactly"), "exactly")
    window = agreeing[0].window if agreeing else None
    return Values(sum(entry.total for entry in agreeing), 0, rule, window=window)


def undefined_source(case: "Case", result: fx.Node) -> str | None:
    """Says which op before this result has several right answers, if one has."""
    upstream = ancestors([result])
    reasons = (f"{n.name}, and {reason}" for n, reason in case.undefined.items() if n in upstream)
    return next((f"it depends on {reason}" for reason in reasons), None)
