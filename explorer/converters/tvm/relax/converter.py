"""The `tvm` converter: `torch.export`, then Relax's `from_exported_program`."""

import functools
from typing import Any

from tvm import relax
from tvm.relax.frontend.torch import from_exported_program
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from explorer.capture.transport import PackedGraph, unpack
from explorer.converters.failures import failure
from explorer.converters.intercepting import build_and_run
from explorer.converters.lowerings import Lowerings
from explorer.converters.protocol import Failure, RelaxCall
from explorer.converters.sightings import Sightings, Watch
from explorer.converters.tvm.relax import importing, runtime
from explorer.converters.tvm.relax.base import RelaxBase
from explorer.converters.tvm.relax.older import IS_OLDER
from explorer.converters.tvm.relax.recorder import Recorder, presented
from explorer.converters.tvm.relax.recording import Notes, Recording
from explorer.converters.tvm.relax.resuming import Resumed
from explorer.converters.tvm.relax.watching import Watcher

_RESUMED = (
    "The program writes into its inputs or buffers. It was checked as to_relax converts it, which "
    "returns their new values too. With convert_map they are lost."
)


class RelaxConverter(RelaxBase):
    def open(self, graph: PackedGraph, lowerings: Lowerings) -> dict[str, str]:
        self._custom = lowerings.load()
        # The repaired lowerings stand for `to_relax`, which leaves such arguments out.
        self._passes_fixed = lowerings.info.name != "repaired"
        self._resumed: Resumed | None = None
        return self.take(unpack(graph))

    def record(self, notes: Notes) -> Recording:
        inputs = self.graph.inputs(fixed=self._passes_fixed)
        is_resumed = not self._passes_fixed and importing.written(self.graph)
        return Recorder(self._custom, notes).record(inputs, [_RESUMED] if is_resumed else [])

    def program_module(
        self, inputs: dict[str, Any], results: list[str] | None, *, bind: bool = False
    ) -> RelaxCall | Failure:
        graph = self.graph.returning(results)
        if bind and results is None and importing.written(self.graph) and not self._passes_fixed:
            self._resumed = Resumed(self.graph, inputs)
        given = graph.inputs(fixed=bind and self._passes_fixed)
        try:
            module = from_exported_program(
                presented(graph, given, inputs if bind else None),
                custom_convert_map=self._custom,
                run_ep_decomposition=False,  # the capture has done that
            )
            values = [runtime.argument(inputs[p.name], p.ty) for p in module["main"].params]
        except Exception as error:
            return failure("convert", error)
        return RelaxCall(module, values, graph.returned)

    def run_again(self, inputs: dict[str, Any]) -> list[Any] | Failure:
        if self._resumed is None:
            return super().run_again(inputs)
        call = functools.partial(self._resumed.call, inputs=inputs)
        return build_and_run(self._resumed.build, call, self._announce)

    def restart(self) -> None:
        if self._resumed:
            self._resumed.follows_example = False

    def watch_program(self, inputs: dict[str, Any], watch: Watch) -> Sightings | Failure:
        call = self.program_module(inputs, None, bind=True)
        if IS_OLDER or isinstance(call, Failure):  # their pipelines have not been looked into
            outputs = self._build_and_run(call, self._kept(call, runtime.build))
            return outputs if isinstance(outputs, Failure) else Sightings(outputs, {})
        watcher = Watcher(watch, self._variables())
        outputs = self._build_and_run(call, self._kept(call, watcher.build), watcher.on_call)
        return outputs if isinstance(outputs, Failure) else Sightings(outputs, watcher.seen)

    def _variables(self) -> dict[str, str]:
        """The public call keeps its importer to itself, and another one gives the same names."""
        importer = ExportedProgramImporter()
        program = presented(self.graph, self.graph.inputs(fixed=False))
        importer.from_exported_program(program, False, False, False, self._custom)
        return {
            node.name: value.name
            for node, value in importer.env.items()
            if node.graph is self.graph.module.graph and isinstance(value, relax.Var)
        }
