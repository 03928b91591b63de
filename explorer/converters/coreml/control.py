"""Tells options that coremltools rejects whatever the program is from a fault of this program."""

import copy
from typing import Any

import coremltools as ct
import torch

from explorer.converters.coreml.job import Job
from explorer.converters.coreml.options import Options, declared, flexible_axes
from explorer.errors import ExplorerError, first_line

_HIGHEST_RANK = 5
_OTHER_COUNT = "Number of outputs provided"


def require_valid(options: Options, error: Exception, *, exported: bool) -> None:
    """For a conversion that raised `error`."""
    if not options:
        return
    if _OTHER_COUNT in str(error):
        raise ExplorerError(f"options['outputs'] does not fit the program ({first_line(error)})")
    refusal = _refusal(options, exported)
    if refusal and not _refusal({}, exported):
        raise ExplorerError(
            "coremltools.convert rejects these options whatever the program is: "
            f"{first_line(refusal).rstrip('.')}."
        )


class _Trivial(torch.nn.Module):
    def __init__(self, states: list[Any], results: list[tuple[int, ...]]) -> None:
        super().__init__()
        self.results = results
        for state in states:
            self.register_buffer(state.name, torch.zeros(state.shape.default))

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        total: Any = sum(x.sum() for x in tensors)
        total = total + sum(buffer.add_(total).sum() for buffer in self.buffers())
        return tuple(torch.full(shape, n + 1.0) + total for n, shape in enumerate(self.results))


def _refusal(options: Options, exported: bool) -> Exception | None:
    """Of a trivial program that is made to fit the options."""
    options = copy.deepcopy(options)
    inputs = options["inputs"] = declared(options, "inputs") or [ct.TensorType()]
    for entry in inputs:
        if entry.shape is None or not 0 < len(entry.shape.default) <= _HIGHEST_RANK:
            entry.shape = ct.Shape((1,))  # that the program has such an input is a finding
    states = declared(options, "states")
    for number, state in enumerate(states):
        state.name = f"state_{number}"
    try:
        module = _Trivial(states, _results(options)).eval()
        args = tuple(torch.zeros(_example(entry)) for entry in inputs)
        if exported:
            axes = (dict.fromkeys(flexible_axes(entry), torch.export.Dim.AUTO) for entry in inputs)
            model = torch.export.export(module, args, dynamic_shapes=(tuple(axes),))
            model = model.run_decompositions({})
        else:
            model = torch.jit.trace(module, args, check_trace=False)  # type: ignore[no-untyped-call]
    except Exception:
        return None  # which says nothing of coremltools
    try:
        Job(model, options).convert()
    except Exception as error:
        return error
    return None


def _example(entry: Any) -> list[int]:
    """Export would fix a size of 1."""
    flexible = flexible_axes(entry)
    return [max(size, 2) if n in flexible else size for n, size in enumerate(entry.shape.default)]


def _results(options: Options) -> list[tuple[int, ...]]:
    outputs = declared(options, "outputs") or [None]
    if isinstance(classifier := options.get("classifier_config"), ct.ClassifierConfig):
        classifier.class_labels, classifier.predicted_probabilities_output = ["a", "b"], None
        return [(1, 2)] * len(outputs)
    layouts = (getattr(output, "color_layout", None) for output in outputs)
    colours = ct.colorlayout.RGB, ct.colorlayout.BGR
    return [(1, 3 if layout in colours else 1, 2, 2) for layout in layouts]
