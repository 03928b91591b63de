"""The `tvm-fx` converter: a `torch.fx` graph, then Relax's `from_fx`."""

import functools
from typing import Any

from tvm import tirx
from tvm.relax.frontend.torch import from_fx
from tvm.relax.frontend.torch.fx_translator import TorchFXImporter

from explorer.capture.fx_transport import FxGraph
from explorer.capture.graph import TorchGraph, module_returning, node_type
from explorer.capture.transport import unpack
from explorer.converters.failures import failure
from explorer.converters.lowerings import Lowerings
from explorer.converters.protocol import Failure, RelaxCall
from explorer.converters.tvm.relax import runtime
from explorer.converters.tvm.relax.base import RelaxBase
from explorer.converters.tvm.relax.recording import Intercepted, Notes, Recording


class FxConverter(RelaxBase):
    def open(self, graph: FxGraph, lowerings: Lowerings) -> dict[str, str]:
        self._given = graph
        return self.take(unpack(graph.mirror))

    def record(self, notes: Notes) -> Recording:
        module = _Recorder(notes).from_fx(
            self._given.load(), _input_info(self.graph), False, False, False
        )
        return notes.finish(module, [])

    def program_module(
        self, inputs: dict[str, Any], results: list[str] | None, *, bind: bool = False
    ) -> RelaxCall | Failure:
        """`from_fx` always makes constants of the weights."""
        traced = self._given.load()
        if results is not None:
            held = {node.name for node in traced.graph.nodes} - self._given.overwritten
            if not held.issuperset(results):
                return Failure("isolate", "some of its tensors are written into")
            traced = module_returning(traced, traced.graph.nodes, results)
        try:
            module = from_fx(traced, _input_info(self.graph))
        except Exception as error:
            return failure("convert", error)
        pairs = zip(self.graph.inputs(), module["main"].params, strict=True)
        return RelaxCall(module, [runtime.argument(inputs[n.name], p.ty) for n, p in pairs])

    def arguments(self, inputs: dict[str, Any]) -> list[Any]:
        return [inputs[node.name] for node in self.graph.inputs()]


class _Recorder(TorchFXImporter):  # type: ignore[misc]
    convert_map: dict[Any, Any]

    def __init__(self, notes: Notes) -> None:
        super().__init__()
        self._notes = notes
        self.convert_map = Intercepted(self.convert_map, self, notes)

    def create_input_vars(self, input_info: Any) -> Any:
        variables = super().create_input_vars(input_info)
        self._notes.take_inputs(self._notes.graph.inputs(), variables)
        return variables


def _input_info(graph: TorchGraph) -> list[tuple[list[Any], str | None]]:
    variable = functools.cache(lambda name: tirx.Var(name, "int64"))

    def size(dim: Any) -> Any:
        return int(dim) if dim.is_Integer else variable(str(dim))

    return [([*map(size, t.dims or ())], t.dtype) for t in map(node_type, graph.inputs())]
