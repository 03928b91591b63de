"""The `onnx` converter: `torch.onnx.export`, ONNX's shape inference and onnxruntime."""

from collections.abc import Callable
from typing import Any

import onnx
import onnx_ir as ir
import onnxruntime
import onnxscript
from torch.onnx import ONNXProgram

from explorer.capture.graph import TorchGraph
from explorer.converters.lowerings import Lowerings
from explorer.converters.onnx import exporter, runtime
from explorer.converters.onnx.given import Given
from explorer.converters.onnx.listing import Lister
from explorer.converters.onnx.translation import Translator
from explorer.converters.protocol import Conversion, Failure


class OnnxConverter:
    """See `protocol.Interceptor`."""

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce

    def implemented_ops(self) -> list[str]:
        """For the capture."""
        return exporter.implemented_ops()

    def open(self, graph: Given, lowerings: Lowerings) -> dict[str, str]:
        self.translator = Translator(graph, self._announce)
        return {
            "ONNX": onnx.__version__,
            "onnxscript": onnxscript.__version__,
            "onnxruntime": onnxruntime.__version__,
        }

    def convert(self, skip: set[str], replace: set[str]) -> Conversion | Failure:
        try:
            translation = self.translator.translate(skip, replace)
        except Exception as error:
            return exporter.export_failure(error)  # outside any node, so there is no carrying on
        self._model = translation.recording.model
        self._pieces = {node.name: piece for node, piece in translation.pieces.items()}
        self._announce("listing")
        return Lister(self.translator.graph, translation, self.translator.names).conversion()

    def low_level_ir(self, node: str) -> None:
        """There is no next level."""

    def run_op(
        self, node: str, inputs: dict[str, Any], sizes: dict[str, int]
    ) -> list[Any] | Failure:
        piece = self._pieces[node]
        program = ONNXProgram(ir.serde.deserialize_model(piece.model(self._model)), None)
        arguments = [exporter.as_argument(inputs[n.name]) for n in piece.inputs.values()]
        return runtime.run(program, arguments, self._announce)

    def run_program(self, inputs: dict[str, Any], results: list[str] | None) -> list[Any] | Failure:
        graph = self.translator.graph.returning(results)
        self._announce("build")
        try:
            program, arguments = exporter.export(graph, inputs)
        except Exception as error:
            return exporter.export_failure(error)
        if results is None:
            self._program = program
        return self._run(graph, program, arguments)

    def run_again(self, inputs: dict[str, Any]) -> list[Any] | Failure:
        graph = self.translator.graph
        return self._run(graph, self._program, exporter.arguments(graph, inputs))

    def restart(self) -> None:
        """It has no state."""

    def _run(self, graph: TorchGraph, program: ONNXProgram, arguments: Any) -> list[Any] | Failure:
        outputs = runtime.run(program, arguments, self._announce)
        return outputs if isinstance(outputs, Failure) else exporter.as_results(graph, outputs)
