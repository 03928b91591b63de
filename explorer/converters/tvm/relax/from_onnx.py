"""The `tvm-onnx` converter: `torch.onnx.export`, then Relax's `from_onnx`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch import fx
from tvm.relax.frontend.onnx import from_onnx

from explorer.capture.graph import TorchGraph
from explorer.converters.failures import failure
from explorer.converters.lowerings import Lowerings
from explorer.converters.onnx import exporter
from explorer.converters.onnx.converter import OnnxConverter
from explorer.converters.onnx.given import Given
from explorer.converters.protocol import Conversion, Failure, RelaxCall
from explorer.converters.tvm.relax import runtime
from explorer.converters.tvm.relax.base import RelaxBase
from explorer.converters.tvm.relax.onnx_recorder import OnnxRecorder
from explorer.converters.tvm.relax.recording import Notes, Recording

# The frontend takes some smaller floats, such as a resize's scales, only as constants.
_LARGEST_CONSTANT = 8


@dataclass(frozen=True, kw_only=True)
class _ProgramCall(RelaxCall):
    graph: TorchGraph

    def results(self, outputs: list[Any]) -> list[Any]:
        return exporter.as_results(self.graph, outputs)


class OnnxToRelaxConverter(RelaxBase):
    def __init__(self, announce: Callable[[str], None]) -> None:
        super().__init__(announce)
        self.first_step = OnnxConverter(announce)

    def implemented_ops(self) -> list[str]:
        """For the capture."""
        return self.first_step.implemented_ops()

    def open(self, graph: Given, lowerings: Lowerings) -> dict[str, str]:
        versions = self.first_step.open(graph, lowerings)
        return self.take(self.first_step.translator.graph) | versions

    def convert(self, skip: set[str], replace: set[str]) -> Conversion | Failure:
        try:
            self._translation = self.first_step.translator.translate(skip, replace)
        except Exception as error:
            return exporter.export_failure(error)
        return super().convert(skip, replace)

    def record(self, notes: Notes) -> Recording:
        return OnnxRecorder(self._translation, notes).record()

    def program_module(
        self, inputs: dict[str, Any], results: list[str] | None, *, bind: bool = False
    ) -> RelaxCall | Failure:
        graph = self.graph.returning(results)
        try:
            program, arguments = exporter.export(graph, inputs)
            model = program.model_proto
        except Exception as error:
            return exporter.export_failure(error)
        if not bind:
            arguments += _lift_weights(model.graph)
        try:
            module = from_onnx(model)
        except Exception as error:
            return failure("convert", error)
        pairs = zip(arguments, module["main"].params, strict=True)
        values = [runtime.argument(value, parameter.ty) for value, parameter in pairs]
        # The model leaves out the results that are constants.
        computed = [isinstance(result, fx.Node) for result in graph.results]
        positions = [sum(computed[:i]) if known else 0 for i, known in enumerate(computed)]
        return _ProgramCall(module, values, positions, graph=graph)

    def arguments(self, inputs: dict[str, Any]) -> list[Any]:
        return exporter.arguments(self.graph, inputs)


def _lift_weights(graph: onnx.GraphProto) -> list[torch.Tensor]:
    """Turn the weights into further inputs, and give their values."""
    floats = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
    values = []
    for position, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.data_type in floats and math.prod(tensor.dims) > _LARGEST_CONSTANT:
            graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
            values.append(torch.tensor(onnx.numpy_helper.to_array(tensor)))
            del graph.initializer[position]
    return values
