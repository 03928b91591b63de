"""The `tvm` converter: `torch.export`, then Relax's `from_exported_program`."""

from typing import Any

from tvm.relax.frontend.torch import from_exported_program

from explorer.capture.graph import returning
from explorer.capture.transport import PackedGraph, unpack
from explorer.converters.failures import failure
from explorer.converters.protocol import Failure, RelaxCall
from explorer.converters.relax import runtime
from explorer.converters.relax.base import RelaxBase
from explorer.converters.relax.exported import ExportedView
from explorer.converters.relax.recorder import Recorder
from explorer.converters.relax.recording import Notes, Recording
from explorer.lowerings.choice import Lowerings


class RelaxConverter(RelaxBase):
    def open(self, graph: PackedGraph, lowerings: Lowerings) -> dict[str, str]:
        self._custom = lowerings.load()
        return self.take(unpack(graph))

    def record(self, notes: Notes) -> Recording:
        return Recorder(self.graph, self._custom, notes).record()

    def program_module(
        self, inputs: dict[str, Any], results: list[str] | None, *, bind: bool = False
    ) -> RelaxCall | Failure:
        graph = self.graph if results is None else returning(self.graph, results)
        try:
            module = from_exported_program(
                ExportedView(graph, inputs if bind else None),
                custom_convert_map=self._custom,
                run_ep_decomposition=False,
            )
        except Exception as error:
            return failure("convert", error)
        values = [runtime.argument(inputs[p.name], p.ty) for p in module["main"].params]
        return RelaxCall(module, values, graph.returned)
