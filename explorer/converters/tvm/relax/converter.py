"""The `tvm` converter: `torch.export`, then Relax's `from_exported_program`."""

from typing import Any

from tvm import relax
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from explorer.capture.graph import TorchGraph, returning
from explorer.capture.transport import PackedGraph, unpack
from explorer.converters.failures import failure
from explorer.converters.lowerings import Lowerings
from explorer.converters.protocol import Failure, RelaxCall
from explorer.converters.sightings import Sightings, Watch
from explorer.converters.tvm.relax import runtime
from explorer.converters.tvm.relax.base import RelaxBase
from explorer.converters.tvm.relax.exported import ExportedView
from explorer.converters.tvm.relax.older import IS_OLDER
from explorer.converters.tvm.relax.recorder import Recorder
from explorer.converters.tvm.relax.recording import Notes, Recording
from explorer.converters.tvm.relax.watching import Watcher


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
        return self._import(ExportedProgramImporter(), graph, inputs, bind=bind)

    def watch_program(self, inputs: dict[str, Any], watch: Watch) -> Sightings | Failure:
        importer = ExportedProgramImporter()
        call = self._import(importer, self.graph, inputs, bind=True)
        if IS_OLDER:  # their pipelines have not been looked into
            outputs = self._build_and_run(call, runtime.build)
            return outputs if isinstance(outputs, Failure) else Sightings(outputs, {})
        variables = {
            node.name: value.name
            for node, value in importer.env.items()
            if node.graph is self.graph.module.graph and isinstance(value, relax.Var)
        }
        watcher = Watcher(watch, variables)
        outputs = self._build_and_run(call, watcher.build, watcher.on_call)
        return outputs if isinstance(outputs, Failure) else Sightings(outputs, watcher.seen)

    def _import(
        self, importer: Any, graph: TorchGraph, inputs: dict[str, Any], *, bind: bool
    ) -> RelaxCall | Failure:
        """What `from_exported_program` does by default, once the program is decomposed."""
        try:
            view = ExportedView(graph, inputs if bind else None)
            module = importer.from_exported_program(view, False, False, False, self._custom)
        except Exception as error:
            return failure("convert", error)
        values = [runtime.argument(inputs[p.name], p.ty) for p in module["main"].params]
        return RelaxCall(module, values, graph.returned)
