"""Opens a `.onnx` file, and works out which argument each of its inputs is."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx

from explorer.converters.fitting import Slot, assign
from explorer.converters.onnx.protos import read_type
from explorer.errors import ExplorerError, first_line


def read(path: str) -> onnx.ModelProto:
    """Without the weights that are in other files, which must be there."""
    file = Path(path)
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:
        raise ExplorerError(f"{file.name} is no ONNX model ({first_line(error)}).") from None
    if not model.graph.output:
        raise ExplorerError(f"{file.name} is no ONNX model: it holds no graph.")
    for tensor in model.graph.initializer:
        data = next((each.value for each in tensor.external_data if each.key == "location"), None)
        if data and not (file.parent / data).is_file():
            raise ExplorerError(f"{file.name} keeps its weights in {data}, which is not beside it.")
    return model


def slots(model: onnx.ModelProto) -> list[Slot]:
    held = {tensor.name for tensor in model.graph.initializer}
    inputs = (each for each in model.graph.input if each.name not in held)
    return [Slot(each.name, read_type(each.type, {}), _argument(each)) for each in inputs]


def _argument(value: onnx.ValueInfoProto) -> str:
    said = (each.value for each in value.metadata_props if each.key.endswith("original_node_name"))
    return next(said, "")


def load(path: str, inputs: dict[str, Any], weights: dict[str, Any]) -> Any:
    """As `plain.convert` gives it, with all that the model takes among its weights."""
    return path, [], assign(Path(path).name, slots(read(path)), inputs, weights), None
