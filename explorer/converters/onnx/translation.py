"""The ONNX of one graph, op by op, kept while the diagnosis converts again and again."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import fx

from explorer.capture.transport import unpack
from explorer.converters.intercepting import Plan
from explorer.converters.onnx.given import Given
from explorer.converters.onnx.pieces import Piece, cut
from explorer.converters.onnx.recorder import Recorder, Recording


@dataclass(frozen=True)
class Translation:
    recording: Recording
    pieces: dict[fx.Node, Piece]


class Translator:
    def __init__(self, given: Given, announce: Callable[[str], None]) -> None:
        self.graph = unpack(given.graph)
        self.names = given.names
        self._constants = given.constants
        self._announce = announce
        self._made: dict[tuple[frozenset[str], frozenset[str]], Translation] = {}

    def translate(self, skip: set[str], replace: set[str]) -> Translation:
        """A result needs no replacing while its users take it as an input, of PyTorch's type."""
        pieces = self._translate(skip, set()).pieces
        optimized_in = {
            source.name
            for node, piece in pieces.items()
            for source in node.all_input_nodes
            if source.op == "call_function" and source not in piece.inputs.values()
        }
        return self._translate(skip, replace & optimized_in)

    def _translate(self, skip: set[str], replace: set[str]) -> Translation:
        key = frozenset(skip), frozenset(replace)
        if key not in self._made:
            plan = Plan(self._announce, skip, replace)
            recording = Recorder(self.graph, self._constants, plan).record()
            self._made[key] = Translation(recording, cut(self.graph, recording))
        return self._made[key]
