"""Prints a model with one typed value to a line, and its small constants in place."""

import math
import re
import textwrap

import onnx
import sympy

from explorer.capture.graph import SymbolicType

_INLINE_ELEMENTS = 8
_TENSOR = re.compile(r"(\b(?:b?float\w*|double)\[[\d,]+\][^{}<>()]*)\{[-+\w.,\s]*\}")

Names = dict[sympy.Symbol, sympy.Symbol]


class Text:
    def __init__(self, model: onnx.ModelProto, weights: set[str], names: Names) -> None:
        self._names = names
        self._constants = {t.name: t for t in model.graph.initializer if t.name not in weights}
        opsets = (f"{each.domain or 'ai.onnx'} {each.version}" for each in model.opset_import)
        self._lines = [f"# opset: {', '.join(opsets) or 'none'}"]

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def define(self, values: dict[str, SymbolicType], definition: str) -> int:
        """Add a line, and give its number."""
        number = len(self._lines) + 1
        typed = ", ".join(f"{name}: {_type(each, self._names)}" for name, each in values.items())
        self._lines += f"{typed} = {definition}".splitlines()
        return number

    def end(self, results: list[str]) -> None:
        self._lines.append(f"return {', '.join(results)}")

    def call(self, node: onnx.NodeProto) -> str:
        attributes = [
            str(onnx.helper.printable_attribute(each))
            for each in node.attribute
            if not each.HasField("g")
        ]
        settings = f"<{', '.join(attributes)}>" if attributes else ""
        branches = "".join(
            f"\n  {each.name} = {textwrap.indent(_branch(each.g), '  ').strip()}"
            for each in node.attribute
            if each.HasField("g")
        )
        return f"{node.op_type}{settings}({', '.join(map(self.operand, node.input))}){branches}"

    def operand(self, name: str) -> str:
        if (tensor := self._constants.get(name)) is None:
            return name or "None"
        if tensor.data_location == tensor.EXTERNAL or math.prod(tensor.dims) > _INLINE_ELEMENTS:
            return f"constant{list(tensor.dims)}"
        array = onnx.numpy_helper.to_array(tensor)
        # Floats beyond a single one may be folded weights, which a report does not show.
        if array.size > 1 and array.dtype.kind not in "iub":
            return f"constant{list(tensor.dims)}"
        return str(array.tolist() if array.ndim else array[()])


def _branch(graph: onnx.GraphProto) -> str:
    """Without the elements of its tensors, which may be weights."""
    return _TENSOR.sub(r"\1{…}", onnx.printer.to_text(graph))


def _type(each: SymbolicType, names: Names) -> str:
    dims = ["_" if dim is None else str(dim.xreplace(names)) for dim in each.dims or ()]
    return (each.dtype or "unknown") + ("" if each.dims is None else f"[{', '.join(dims)}]")
