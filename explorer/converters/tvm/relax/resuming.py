"""Calls what `to_relax` makes of a program that writes, as its users do."""

from typing import Any

from explorer.capture.graph import TorchGraph
from explorer.converters.tvm.relax import importing, runtime


class Resumed:
    def __init__(self, graph: TorchGraph, values: dict[str, Any]) -> None:
        self._graph, self._values = graph, dict(values)
        self._built: Any = None
        self.follows_example = True

    def build(self) -> Any:
        if self._built is None:
            module = importing.resuming(self._graph, self._values)
            self._parameters = [*module["main"].params]
            self._built = runtime.build(module)
            if self.follows_example:
                self.call(self._built, {})
        return self._built

    def call(self, built: Any, inputs: dict[str, Any]) -> list[Any]:
        values = self._values | inputs
        given = [runtime.argument(values[each.name], each.ty) for each in self._parameters]
        outputs = runtime.run(built, given)
        self._values |= zip(
            reversed(importing.written(self._graph)), reversed(outputs), strict=False
        )
        return outputs
