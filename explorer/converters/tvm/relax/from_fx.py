"""The `tvm-fx` converter: a `torch.fx` graph, then Relax's `from_fx`."""

import functools
from collections.abc import Callable
from typing import Any

from torch import fx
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
        return _Recorder(self.graph, notes).record(self._given.load())

    def program_module(
        self, inputs: dict[str, Any], results: list[str] | None, *, bind: bool = False
    ) -> RelaxCall | Failure:
        """`from_fx` always makes constants of the weights."""
        traced = self._given.load()
        if results is not None:
            held = {node.name for node in traced.graph.nodes} - self._given.overwritten
            if not held.issuperset(results):
                return Failure("isolate", "some of its tensors are written into")
            traced = module_returning(traced, results)
        try:
            module = from_fx(traced, _input_info(self.graph))
        except Exception as error:
            return failure("convert", error)
        pairs = zip(_inputs(self.graph), module["main"].params, strict=True)
        return RelaxCall(module, [runtime.argument(inputs[n.name], p.ty) for n, p in pairs])


class _Recorder(TorchFXImporter):  # type: ignore[misc]
    convert_map: dict[Any, Any]

    def __init__(self, graph: TorchGraph, notes: Notes) -> None:
        super().__init__()
        self._graph = graph
        self._notes = notes
        self._twins = {node.name: node for node in graph.nodes}
        self._lowerings = dict(self.convert_map)
        self.convert_map = _Everything(self._lowerings, self._intercept)

    def record(self, traced: fx.GraphModule) -> Recording:
        module = self.from_fx(traced, _input_info(self._graph), False, False, False)
        return self._notes.finish(module, [])

    def create_input_vars(self, input_info: Any) -> Any:
        variables = super().create_input_vars(input_info)
        for node, variable in zip(_inputs(self._graph), variables, strict=True):
            step = self._notes.steps[node]
            step.value = step.passed_on = variable
        return variables

    def _intercept(self, key: Any) -> Callable[[fx.Node], Any]:
        if self._notes.in_node:
            return self._lowerings[key]  # type: ignore[no-any-return]

        def convert(node: fx.Node) -> Any:
            lower = (
                functools.partial(self._lowerings[key], node) if key in self._lowerings else None
            )
            return self._notes.convert(self._twins[node.name], self.block_builder, lower)

        return convert


class _Everything(Intercepted):
    """Unsupported ops are recorded one by one, instead of ending the import."""

    def __contains__(self, key: object) -> bool:
        return True


def _inputs(graph: TorchGraph) -> list[fx.Node]:
    return [n for n in graph.nodes if n.op == "placeholder" and n.name not in graph.weights]


def _input_info(graph: TorchGraph) -> list[tuple[list[Any], str | None]]:
    variable = functools.cache(lambda name: tirx.Var(name, "int64"))

    def size(dim: Any) -> Any:
        return int(dim) if dim.is_Integer else variable(str(dim))

    return [([*map(size, t.dims or ())], t.dtype) for t in map(node_type, _inputs(graph))]
