"""Runs the branch of a `torch.cond` that the example does not take.

It gets operands that its condition may be there to keep from it, so a difference is no finding.
"""

from typing import Any

import torch
from torch import fx

from explorer.capture.graph import op_family, result_nodes
from explorer.capture.reference import Reference
from explorer.diagnose import tolerance, values
from explorer.diagnose.case import Case
from explorer.diagnose.judge import Judge
from explorer.report.model import Unchecked


def chooses_by_data(node: fx.Node) -> bool:
    condition = node.args[0] if op_family(node) == "cond" else None
    return isinstance(condition, fx.Node) and isinstance(condition.meta.get("val"), torch.Tensor)


def check_other_branch(case: Case, judge: Judge, node: fx.Node, reference: Reference) -> None:
    """Follows a run alone in which the op was right."""
    name = node.all_input_nodes[0].name
    taken = reference.values[name]
    reference.values[name] = taken.logical_not().to(taken.dtype)
    try:
        doubt = _doubt(case, judge, node, reference)
    finally:
        reference.values[name] = taken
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
    for result, output in zip(result_nodes(node), outputs, strict=True):
        number: Any = result.args[1]
        expected, actual = values.as_tensor(results[number]), values.as_tensor(output)
        allowed = tolerance.for_op(node, args, kwargs, expected)
        if expected.shape != actual.shape or values.compare(expected, actual, allowed).differing:
            return "on the same operands, it differs from PyTorch"
    return None
