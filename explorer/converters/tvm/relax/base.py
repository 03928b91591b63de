"""What the converters to Relax share: all but the import itself."""

import abc
import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
import tvm
from torch import fx
from tvm import relax

from explorer.capture.graph import TorchGraph
from explorer.converters.failures import failure
from explorer.converters.intercepting import Plan, build_and_run
from explorer.converters.protocol import Conversion, Failure, RelaxCall
from explorer.converters.tvm.relax import runtime
from explorer.converters.tvm.relax.excerpt import cut_out
from explorer.converters.tvm.relax.listing import list_conversion, script
from explorer.converters.tvm.relax.recording import Notes, Recording
from explorer.converters.tvm.relax.types import TypeReader

if TYPE_CHECKING:
    from explorer.converters.tvm.kernels.service import KernelService


class RelaxBase(abc.ABC):
    """See `protocol.Interceptor` and `protocol.RelaxSource`."""

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce

    @functools.cached_property
    def kernels(self) -> "KernelService":
        from explorer.converters.tvm.kernels import service  # a diagnosis does without it

        return service.KernelService(self, self._announce)

    @abc.abstractmethod
    def record(self, notes: Notes) -> Recording:
        """Run the importer over the graph, and tell `notes` of each node."""

    @abc.abstractmethod
    def program_module(
        self, inputs: dict[str, Any], results: list[str] | None, *, bind: bool = False
    ) -> RelaxCall | Failure:
        """With `bind`, the weights become constants, as they do when the importer is used."""

    def take(self, graph: TorchGraph) -> dict[str, str]:
        """For `open`."""
        self.graph = graph
        self._nodes = {node.name: node for node in graph.nodes}
        return {"TVM": tvm.__version__}

    def convert(self, skip: set[str], replace: set[str]) -> Conversion | Failure:
        try:
            self._recording = self.record(Notes(self.graph, Plan(self._announce, skip, replace)))
        except Exception as error:
            return failure("convert", error)  # outside any node, so there is no carrying on
        self._types = TypeReader()
        self._announce("listing")
        return list_conversion(self.graph, self._recording, self._types)

    def low_level_ir(self, node: str) -> str | None:
        try:
            module = cut_out(self._recording, self._nodes[node]).module
            with tvm.target.Target("llvm"):
                module = relax.backend.DispatchSortScan()(module)
                module = relax.transform.LegalizeOps()(module)
        except Exception:
            return None  # the build meets the same error, and reports it
        kernels = {k: f for k, f in module.functions.items() if isinstance(f, tvm.tirx.PrimFunc)}
        return script(tvm.IRModule(kernels)) if kernels else None

    def run_op(
        self, node: str, inputs: dict[str, Any], sizes: dict[str, int]
    ) -> list[Any] | Failure:
        return self._build_and_run(self.op_module(node, inputs, sizes), runtime.build_op)

    def run_program(self, inputs: dict[str, Any], results: list[str] | None) -> list[Any] | Failure:
        call = self.program_module(inputs, results, bind=True)
        return self._build_and_run(
            call, runtime.build if results else self._kept(call, runtime.build)
        )

    def run_again(self, inputs: dict[str, Any]) -> list[Any] | Failure:
        call, built = self._program
        pairs = zip(self.arguments(inputs), call.module["main"].params, strict=True)
        arguments = [runtime.argument(value, parameter.ty) for value, parameter in pairs]

        def run(_: None) -> list[Any]:
            outputs = runtime.run(built, arguments)
            results = call.results(outputs)
            # An older TVM returns the writes too.
            return [*results, *outputs] if len(outputs) > len(results) else results

        return build_and_run(lambda: None, run, self._announce)

    def restart(self) -> None:  # noqa: B027
        """A Relax function has no state."""

    def arguments(self, inputs: dict[str, Any]) -> list[Any]:
        """What the program's `main` takes."""
        return [inputs[node.name] for node in self.graph.inputs(fixed=False)]

    def _kept(self, call: Any, build: Callable[[tvm.IRModule], Any]) -> Callable[..., Any]:
        def keeping(module: tvm.IRModule) -> Any:
            self._program = call, build(module)
            return self._program[1]

        return keeping

    def op_module(
        self, node: str, inputs: dict[str, Any], sizes: dict[str, int]
    ) -> RelaxCall | Failure:
        try:
            excerpt = cut_out(self._recording, self._nodes[node])
            shape = tvm.runtime.ShapeTuple(
                [sizes[self._types.symbol(s).name] for s in excerpt.sizes]
            )
            values = [
                runtime.argument(_one_value(nodes, inputs), ty) for ty, nodes in excerpt.inputs
            ]
            if not relax.analysis.check_well_formed(excerpt.module):
                raise ValueError("its bindings use values that PyTorch does not compute")
        except Exception as error:
            return failure("isolate", error)
        return RelaxCall(excerpt.module, [shape, *values])

    def _build_and_run(
        self,
        call: RelaxCall | Failure,
        build: Callable[[tvm.IRModule], Any],
        on_call: Callable[..., None] | None = None,
    ) -> list[Any] | Failure:
        if isinstance(call, Failure):
            return call

        def run(built: Any) -> list[Any]:
            if on_call:
                with contextlib.suppress(Exception):  # it may be ours, so only a plain run's counts
                    return call.results(runtime.run(built, call.arguments, on_call))
                self._announce("run")
            return call.results(runtime.run(built, call.arguments))

        return build_and_run(lambda: build(call.module), run, self._announce)


def _one_value(nodes: list[fx.Node], inputs: dict[str, Any]) -> Any:
    first, *others = (inputs[node.name] for node in nodes)
    problem = "two of its inputs became one variable"
    for other in others:
        torch.testing.assert_close(first, other, rtol=0, atol=0, equal_nan=True, msg=problem)
    return first
