"""What a `torch.cond` needs beyond the check of one op."""

from typing import Any

import torch
from torch import fx

from explorer.capture import unwritten
from explorer.capture.graph import inner_nodes, op_family, result_nodes
from explorer.capture.reference import Reference
from explorer.diagnose import tolerance, undefined
from explorer.diagnose.case import Case
from explorer.diagnose.judge import Judge
from explorer.diagnose.op_kinds import SUMS
from explorer.diagnose.results import agrees, of_result
from explorer.report.model import Unchecked


def is_cond(node: fx.Node) -> bool:
    return op_family(node) == "cond"


def excuse(node: fx.Node, reference: Reference, outputs: list[Any]) -> str | None:
    """Why a branch that differs from PyTorch may still be right. One op's tolerance fits no sum."""
    if _agree(node, reference, outputs):
        return None
    condition, if_true, if_false, operands = reference.arguments(node)[0]
    branch = _Branch(if_true if condition else if_false)
    with torch.no_grad():
        branch.run(*operands)
    if branch.freedom:
        return f"its branch differs from PyTorch, but holds an op where {branch.freedom}"
    if _agree(node, reference, outputs, branch.rounding):
        return "its branch differs from PyTorch, by no more than the rounding of its sums"
    return None


def check_other_branches(case: Case, judge: Judge, node: fx.Node, reference: Reference) -> None:
    """Follows a run alone in which the op was right.

    The other branch gets operands that the condition may be there to keep from it, so a difference
    is no finding.
    """
    condition = node.args[0]
    taken = reference.values[condition.name] if isinstance(condition, fx.Node) else None
    doubt: str | None = "the condition is no tensor, so it cannot be reversed"
    if isinstance(condition, fx.Node) and isinstance(taken, torch.Tensor):
        reference.values[condition.name] = taken.logical_not().to(taken.dtype)
        try:
            doubt = _doubt(case, judge, node, reference)
        finally:
            reference.values[condition.name] = taken
    if not doubt and any(map(is_cond, inner_nodes(node))):
        doubt = "a cond inside a branch runs only as its own condition says"
    if doubt:
        what = f"the branch of {node.name} that these inputs do not take"
        reason = f"{doubt}. Explore with inputs that take it"
        case.ledger.unchecked.append(Unchecked(what, reason, node.name))
        case.ledger.verified -= {part.name for part in (node, *result_nodes(node))}


def _doubt(case: Case, judge: Judge, node: fx.Node, reference: Reference) -> str | None:
    args, kwargs = reference.arguments(node)
    assert callable(node.target)
    try:
        with torch.no_grad():
            results = node.target(*args, **kwargs)
    except Exception:
        return "PyTorch cannot run it on the same operands"
    sizes = judge.comparison.matcher.values(reference.sizes)
    outputs = case.session.run_op(node.name, judge.inputs(node, reference), sizes)
    if not isinstance(outputs, list):
        return f"{case.converter} cannot run it on the same operands"
    reversed_ = reference.at(node)
    reversed_.values[node.name] = results
    if not _agree(node, reversed_, outputs):
        return "on the same operands, it differs from PyTorch"
    return None


def _agree(node: fx.Node, reference: Reference, outputs: list[Any], slack: float = 0) -> bool:
    pairs = zip(result_nodes(node), outputs, strict=True)
    return all(agrees(of_result(each, reference, got, {}, slack=slack)) for each, got in pairs)


class _Branch(fx.Interpreter):
    """Runs a branch in PyTorch, and notes what may come out otherwise in a right conversion."""

    rounding = 0.0
    freedom: str | None = None

    def run_node(self, n: fx.Node) -> Any:
        result = super().run_node(n)
        if n.op == "call_function":
            args, kwargs = self.fetch_args_kwargs_from_env(n)
            if found := undefined.freedom(n, args, kwargs, result):
                self.freedom = found.reason
            if unwritten.allocates(n):
                self.freedom = "memory starts uninitialised"
            allowed = op_family(n) in SUMS and tolerance.for_op(n, args, kwargs, result)
            if allowed and result.numel():
                self.rounding += torch.as_tensor(allowed.absolute()).max().item()
        return result
