"""Checks the reference itself: does the captured graph compute what the user's program does?"""

from typing import Any

import torch
from torch import fx

from explorer.capture.captured import Captured
from explorer.capture.reference import Missing, Reference, input_sizes
from explorer.capture.turns import in_turn
from explorer.diagnose import memory, rounding, tolerance
from explorer.diagnose.case import Case
from explorer.diagnose.results import Difference, differences, undefined_source
from explorer.report.model import Unchecked

_WHAT = "the captured graph against eager PyTorch"


def has_values(captured: Captured) -> bool:
    return not any(getattr(value, "is_meta", False) for value in captured.values.values())


def eager_results(captured: Captured, run: int = 0) -> list[Any] | Missing:
    """Run the user's own program, unless that could exhaust the notebook's memory.

    Each run is kept, so that the same capture can be examined when the program has changed.
    """
    if captured.graph:
        sizes = input_sizes(captured.graph, captured.values)
        types = (value for node in captured.graph.nodes for value in memory.result_types(node))
        if excess := memory.too_large(types, sizes, memory.budget()):
            return Missing(f"the program makes {excess}")
    while len(captured.eager) <= run:
        (turn,) = in_turn(captured.program, [{}])
        captured.first_turn = captured.first_turn or turn
        captured.eager.append(turn.results)
    return as_graph_gives(captured, captured.eager[run])


def as_graph_gives(captured: Captured, results: list[Any]) -> list[Any]:
    if not captured.traced or not captured.graph:
        return results
    tensors = [r for r in results if isinstance(r, torch.Tensor)]
    if len(tensors) == len(captured.graph.results):
        return tensors
    # TorchScript returns a size as a tensor.
    return [torch.as_tensor(r) for r in results if isinstance(r, torch.Tensor | int)]


def is_erratic(captured: Captured) -> bool:
    """Whether two runs of the program differ."""
    first, second = eager_results(captured), eager_results(captured, 1)
    if isinstance(first, Missing) or isinstance(second, Missing):
        return False
    compared = differences([None] * len(first), first, second, "", strict=True)
    return len(first) != len(second) or any(isinstance(each, Difference) for each in compared)


def check_capture(case: Case, eager: list[Any] | Missing, reference: Reference) -> None:
    ledger = case.ledger
    graph_results = reference.values[case.graph.output.name]
    missing = [value for value in (eager, *graph_results) if isinstance(value, Missing)]
    if missing or isinstance(eager, Missing):
        ledger.unchecked.append(Unchecked(_WHAT, missing[0].reason))
        return
    if len(eager) != len(graph_results):
        ledger.unchecked.append(Unchecked(_WHAT, "they return different numbers of results"))
        return
    graph, masks = case.graph, reference.unwritten
    compared = differences(graph.results, eager, graph_results, "the graph", unwritten=masks)
    wrong = [entry for entry in compared if isinstance(entry, Difference)]
    if not case.captured.same_kernels:
        wrong = rounding.beyond_rounding(graph, case.captured.values, wrong)
    for entry in wrong:
        node = entry.result if isinstance(entry.result, fx.Node) else None
        if node and undefined_source(case, node):
            continue
        if is_erratic(case.captured):
            ledger.unchecked.append(Unchecked(_WHAT, "the program gives other results on each run"))
        elif node is None or case.captured.same_kernels or tolerance.is_exact(node):
            ledger.doubt = "the captured graph does not compute what the program does"
            message = f"{ledger.doubt.capitalize()}. {entry.words}"
            ledger.find("capture", node.name if node else None, message, values=entry.values)
        else:
            how = f"differ, by a fault in export or by rounding. {entry.brief}"
            ledger.doubt = f"the captured graph and eager PyTorch {how}"
            ledger.unchecked.append(Unchecked(_WHAT, f"they {how}"))
        return
