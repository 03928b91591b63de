"""Tells rounding from a fault, once a program's results have differed from PyTorch's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from explorer.capture import unwritten
from explorer.capture.graph import TorchGraph, ancestors, op_family, producer, result_nodes
from explorer.capture.reference import Missing, Reference
from explorer.diagnose import precise, tolerance, undefined, values
from explorer.diagnose.case import Case
from explorer.diagnose.judge import Judge
from explorer.diagnose.op_kinds import SUMS, moves_data
from explorer.diagnose.results import Difference, differences, value_of
from explorer.report.model import Values

RULE = "to an error against float64 like PyTorch's own"

_STEPS = {2: 4, 4: 128, 8: 128}  # of rounding that one op may be off by, by an element's bytes


@dataclass(frozen=True)
class _Excess:
    error: torch.Tensor  # against PyTorch, on the same inputs
    times: float  # the largest, in relation to what rounding explains
    compared: Values


def beyond_rounding(
    graph: TorchGraph,
    inputs: Mapping[str, Any],
    wrong: list[Difference],
    *,
    in_halves: bool = False,
) -> list[Difference]:
    """Without those whose error against float64 is like PyTorch's own.

    `inputs` has each placeholder's value. `in_halves` says that the converter was to use float16.
    """
    if not any(map(_may_be_rounding, wrong)):
        return wrong
    exact = precise.of_program(graph, inputs)
    halved = precise.in_half_precision(graph, inputs) if in_halves else None

    def is_rounding(difference: Difference) -> bool:
        number = graph.results.index(difference.result)
        if not (difference.sides and isinstance(exact[number], torch.Tensor)):
            return False
        expected, actual, mask = difference.sides
        own = halved[number] if halved else expected
        if not torch.is_tensor(own) or not own.shape == expected.shape == exact[number].shape:
            return False
        own, best = (unwritten.without(each, mask) for each in (own, exact[number]))
        usual = tolerance.for_program(None, expected, strict=False)
        if usual is None:  # such as an `argmax`, which float64 may decide otherwise
            return bool(((actual == expected) | (actual == best)).all())
        slack = precise.like_pytorchs(precise.error_of(own, best), own, tolerance.typical(own))
        near = usual.relative, float(usual.absolute())
        as_pytorch = actual.double().isclose(expected.double(), *near, equal_nan=True)
        return not values.compare(best, actual, usual.plus(slack), allowed=as_pytorch).differing

    return [each for each in wrong if not (_may_be_rounding(each) and is_rounding(each))]


def _may_be_rounding(difference: Difference) -> bool:
    if not difference.sides or difference.sides[0].is_complex():
        return False
    if not isinstance(difference.result, fx.Node) or tolerance.is_exact(difference.result):
        return False
    return not any(map(undefined.draws, ancestors([difference.result])))


def blame_imprecise(
    case: Case, judge: Judge, converted: Mapping[fx.Node, torch.Tensor], wrong: list[Difference]
) -> bool:
    """Say whether an op got a finding. `converted` has what nodes were within the program.

    Each op has kept to its tolerance. One is wrong all the same if its error is far beyond
    PyTorch's own, and such errors are enough to change the results.
    """
    upstream = ancestors(each.result for each in wrong)
    far: dict[fx.Node, _Excess] = {}
    following = judge.reference()
    for node in following:
        if node in upstream and node.op == "call_function" and producer(node) is node:
            for result in result_nodes(node) if not moves_data(node) else ():
                if result in converted and (found := _excess(result, following, converted[result])):
                    far[result] = found
        own = following.values[node.name]
        if node in converted and torch.is_tensor(own) and own.shape == converted[node].shape:
            following.set(node, torch.empty_like(own).copy_(converted[node]))
    if not far or not _change_results(case, judge, far):
        return False
    worst = max(far, key=lambda node: far[node].times)
    name, compared = producer(worst).name, far[worst].compared
    case.ledger.verified -= {name, worst.name}
    case.ledger.nodes[name].values = compared
    message = (
        "Its error against float64 is far beyond PyTorch's own, and changes the program's "
        f"results. {values.in_words(compared, case.converter)}"
    )
    case.ledger.find("value", name, message, values=compared)
    return True


def _excess(result: fx.Node, following: Reference, got: torch.Tensor) -> _Excess | None:
    op = producer(result)
    own = None if isinstance(following.values[op.name], Missing) else value_of(result, following)
    if not (torch.is_tensor(own) and own.is_floating_point() and own.shape == got.shape):
        return None
    if not got.is_floating_point():
        return None
    own, got = (unwritten.without(x, following.unwritten_in(result)) for x in (own, got))
    coarsest = min((own, got), key=lambda tensor: tensor.itemsize)
    step = _STEPS.get(coarsest.itemsize, 1) * torch.finfo(coarsest.dtype).eps
    usual = tolerance.for_op(result, *following.arguments(op), own)
    if usual is None:
        return None
    # A sum keeps its allowance for terms that cancel.
    sums = usual.absolute if op_family(op) in SUMS else lambda: 0
    floor = step * tolerance.typical(own)
    strict = tolerance.Tolerance(step, lambda: sums() + floor, RULE, usual.own_error)
    if not (compared := values.compare(own, got, strict)).differing:
        return None
    error = (got.double() - own.double()).nan_to_num(0, 0, 0)
    scale = step * own.double().abs() + floor
    return _Excess(error, float((error.abs() / scale).nan_to_num(0).max()), compared)


def _change_results(case: Case, judge: Judge, far: Mapping[fx.Node, _Excess]) -> bool:
    """Whether PyTorch's own results change if it makes these errors, and no other."""
    erring = judge.reference()
    for node in erring:
        own = erring.values[node.name]
        if node in far and torch.is_tensor(own) and own.shape == far[node].error.shape:
            erring.set(node, torch.empty_like(own).copy_(own + far[node].error))
    results, expected = erring.values[case.graph.output.name], judge.reference().results()
    if any(isinstance(each, Missing) for each in results):
        return True
    compared = differences(case.graph.results, expected, results, "", unwritten=erring.unwritten)
    return any(isinstance(each, Difference) for each in compared)
