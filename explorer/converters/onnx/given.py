"""What the capture sends to the worker. Importing this loads no ONNX package."""

from dataclasses import dataclass

import sympy
import torch

from explorer.capture.transport import PackedGraph


@dataclass(frozen=True)
class Given:
    graph: PackedGraph
    constants: dict[str, torch.Tensor]  # the small weights that the optimizer may fold
    names: dict[sympy.Symbol, sympy.Symbol]  # the user's, for the dynamic sizes
