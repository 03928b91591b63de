"""Judges many ops from one conversion, each on PyTorch's inputs, and bisects if that fails."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from explorer.capture import parts
from explorer.capture.describe import original_of
from explorer.capture.graph import dtype_name, result_nodes
from explorer.capture.reference import Reference
from explorer.converters.protocol import Failure
from explorer.diagnose import values
from explorer.diagnose.case import Case
from explorer.diagnose.ops import OpChecker
from explorer.diagnose.parts.session import PartSession
from explorer.diagnose.public import Outcome
from explorer.diagnose.results import agrees, compare, of_result, value_of
from explorer.diagnose.structure import Comparison
from explorer.diagnose.undefined import Freedom
from explorer.report.shape import Shape, ValueType

MOST_CONVERSIONS = 64
_MOST_BYTES = 512 << 20  # of the inputs and results of one group


@dataclass(eq=False)
class _Due:
    node: fx.Node
    reference: Reference
    freedom: Freedom | None


class Sieve(OpChecker):
    def __init__(self, case: Case, comparison: Comparison, session: PartSession) -> None:
        super().__init__(case, comparison)
        self._session = session
        self._due: list[_Due] = []
        self._bytes = 0
        self.skipped: dict[str, str] = {}  # why an op was not judged alone
        self.dtypes: dict[fx.Node, tuple[str, str]] = {}  # expected and actual, where they differ
        self.explains_failure = False  # an op alone fails as the whole program does

    @functools.cached_property
    def control(self) -> Outcome | None:
        """None if the converter takes parts, and else what it made of the simplest."""
        for part in parts.controls(dynamic=bool(self._case.captured.symbols.example)):
            outcome = self._session.calls.of_part(part)
            if isinstance(outcome, list) and all(
                agrees(compare(*pair, lambda _: None, {}))
                for pair in zip(part.examples, outcome, strict=True)
            ):
                return None
        return outcome

    def is_users(self, node: fx.Node) -> bool:
        """Export makes up ops, as for a write. The converter may have other ways, and not them."""
        original = original_of(node, self._case.captured.originals)
        return original is not None and original.target == node.target

    def _run(self, node: fx.Node, reference: Reference, freedom: Freedom | None) -> None:
        if node.name in self.skipped:
            return
        self._due.append(due := _Due(node, reference.at(node), freedom))
        self._bytes += sum(
            v.numel() * v.itemsize for v in due.reference.values.values() if torch.is_tensor(v)
        )
        if self._bytes > min(_MOST_BYTES, self.judge.guard.limit):
            self._sift()

    def _finish(self) -> None:
        self._sift()
        super()._finish()

    def _sift(self) -> None:
        groups, self._due, self._bytes = [self._due], [], 0
        attempt = functools.cache(self._attempt)
        while groups:
            if not (group := groups.pop()):
                continue
            if self._session.calls.conversions >= MOST_CONVERSIONS:
                self._skip(group, f"the search ends after {MOST_CONVERSIONS} conversions")
            elif isinstance(attempt(*group), list):
                continue
            elif self.control is not None:
                how = getattr(self.control, "message", "it gives other results")
                reason = f"{self._case.converter} fails even on a module of x + x and x + y ({how})"
                self._skip(group, f"{reason}. Its functions must take any module and any inputs")
            else:
                rest: list[_Due] = []
                while len(group) > 1:
                    half, other = group[: len(group) // 2], group[len(group) // 2 :]
                    if isinstance(attempt(*half), list):
                        group = other
                    else:
                        group, rest = half, other + rest
                (suspect,) = group
                twins = []
                if not isinstance(outcome := attempt(suspect), list):
                    self._refused(suspect, outcome)
                    twins = [due for due in rest if _form(due) == _form(suspect)]
                # These are likely to fail too, and each would cost another bisection.
                groups += [*([twin] for twin in twins[::-1]), [d for d in rest if d not in twins]]

    def _attempt(self, *group: _Due) -> Outcome:
        """The ops are judged if they ran."""
        self._case.progress("Converting parts of the program", 0, 0)
        outcome = self._session.run_ops([(due.node, due.reference.values) for due in group])
        if not isinstance(outcome, list):
            return outcome
        results = [(result, due) for due in group for result in result_nodes(due.node)]
        compared = (
            of_result(result, due.reference, got, self._case.entry.narrows, freedom=due.freedom)
            for (result, due), got in zip(results, outcome, strict=True)
        )
        if not all(map(agrees, compared)) and self.control is not None:
            return Failure("isolate", "")  # as when `convert` ignores the module that it is given
        outputs = iter(outcome)
        for due in group:
            own = [*itertools.islice(outputs, len(result_nodes(due.node)))]
            self._judge(due.node, due.reference, due.freedom, own)
            self._show_types(due, own)
        return []

    def _refused(self, due: _Due, outcome: Any) -> None:
        alike = self._session.fails_alike(outcome)
        is_fault = not isinstance(self._session.whole, list) and (alike or self.is_users(due.node))
        if is_fault and getattr(outcome, "stage", None) != "isolate":
            self.explains_failure |= alike
            self._judge(due.node, due.reference, due.freedom, outcome)
        else:
            how = outcome.message if isinstance(outcome, Failure) else outcome.how
            self._skip([due], f"it cannot run alone ({how})")

    def _skip(self, group: list[_Due], reason: str) -> None:
        self.skipped |= {due.node.name: reason for due in group}

    def _show_types(self, due: _Due, outputs: list[Any]) -> None:
        """Nothing was inferred, so a node shows the types that it had when it ran."""
        nodes = self._case.ledger.nodes
        for result, output in zip(result_nodes(due.node), outputs, strict=True):
            got, wanted = map(values.as_tensor, (output, value_of(result, due.reference)))
            nodes[result.name].actual = [ValueType(Shape(got.shape), dtype_name(got.dtype), True)]
            nodes[result.name].match = "agree" if got.shape == wanted.shape else "diverge"
            if got.dtype != wanted.dtype:
                self.dtypes[due.node] = dtype_name(wanted.dtype), dtype_name(got.dtype)


def _form(due: _Due) -> object:
    node = due.node
    return node.target, repr(fx.map_arg((node.args, node.kwargs), lambda _: None))
