"""Checks the reference itself: does the captured graph compute what the user's program does?"""

from typing import Any

import torch
from torch import fx

from explorer.capture.captured import Captured
from explorer.capture.reference import Missing, Reference, input_sizes
from explorer.diagnose import memory, tolerance
from explorer.diagnose.case import Case
from explorer.diagnose.ledger import Ledger
from explorer.diagnose.results import Difference, differences, undefined_source
from explorer.report.model import Report, Unchecked

UNFAITHFUL = "The captured graph does not compute what the program does."

_WHAT = "the captured graph against eager PyTorch"
_DIFFER = "they differ, by a fault in export or by rounding."


def doubt_about(report: Report | Ledger) -> str | None:
    """Why agreeing with the captured graph would not mean agreeing with the program."""
    if any(finding.message.startswith(UNFAITHFUL) for finding in report.findings):
        return "the captured graph does not compute what the program does"
    for gap in report.unchecked:
        if gap.what == _WHAT and gap.reason.startswith(_DIFFER):
            return f"the captured graph and eager PyTorch {gap.reason.removeprefix('they ')}"
    return None


def has_values(captured: Captured) -> bool:
    return not any(getattr(value, "is_meta", False) for value in captured.values.values())


def eager_results(captured: Captured) -> list[Any] | Missing:
    """Run the user's own program, unless that could exhaust the notebook's memory."""
    if captured.graph:
        sizes = input_sizes(captured.graph, captured.values)
        types = (value for node in captured.graph.nodes for value in memory.result_types(node))
        if excess := memory.too_large(types, sizes, memory.budget()):
            return Missing(f"the program makes {excess}")
    results = captured.program.run()
    if not captured.traced or not captured.graph:
        return results
    tensors = [r for r in results if isinstance(r, torch.Tensor)]
    if len(tensors) == len(captured.graph.results):
        return tensors
    # TorchScript returns a size as a tensor.
    return [torch.as_tensor(r) for r in results if isinstance(r, torch.Tensor | int)]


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
    for entry in differences(case.graph.results, eager, graph_results, "the graph"):
        if not isinstance(entry, Difference):
            continue
        node = entry.result if isinstance(entry.result, fx.Node) else None
        if node and undefined_source(case, node):
            continue
        again = eager_results(case.captured)
        if isinstance(again, list) and any(
            isinstance(repeat, Difference)
            for repeat in differences(case.graph.results, eager, again, "", strict=True)
        ):
            ledger.unchecked.append(Unchecked(_WHAT, "the program gives other results on each run"))
        elif node is None or case.captured.same_kernels or tolerance.is_exact(node):
            message = f"{UNFAITHFUL} {entry.words}"
            ledger.find("capture", node.name if node else None, message, values=entry.values)
        else:
            reason = f"{_DIFFER} {entry.words.rstrip('.')}"
            ledger.unchecked.append(Unchecked(_WHAT, reason))
        return
