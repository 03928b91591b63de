"""The `relay` converter: TorchScript, then `relay.frontend.from_pytorch`."""

import functools
from collections.abc import Callable
from typing import Any

import tvm
from tvm import relay

from explorer.capture.script.graph import ScriptGraph
from explorer.converters.intercepting import Plan, build_and_run
from explorer.converters.lowerings import Lowerings
from explorer.converters.protocol import Conversion, Failure
from explorer.converters.tvm.relay import runtime
from explorer.converters.tvm.relay.errors import failure
from explorer.converters.tvm.relay.expressions import key
from explorer.converters.tvm.relay.listing import Listing
from explorer.converters.tvm.relay.recorder import input_infos, record
from explorer.worker.recent import Recent

_CACHED_BUILDS = 256


class RelayConverter:
    """See `protocol.Interceptor`."""

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce
        self._builds: Recent[int, tuple[Any, runtime.Built]] = Recent(_CACHED_BUILDS)

    def open(self, graph: ScriptGraph, lowerings: Lowerings) -> dict[str, str]:
        graph.load()  # says so if this torch cannot
        self._graph = graph
        self._ops = {op.name: op for op in graph.ops}
        return {"TVM": tvm.__version__}

    def convert(self, skip: set[str], replace: set[str]) -> Conversion | Failure:
        try:
            self._recording = record(self._graph, Plan(self._announce, skip, replace))
        except Exception as error:
            return failure("convert", error)  # outside any op, so there is no carrying on
        self._listing = Listing(self._graph, self._recording)
        return self._listing.conversion()

    def low_level_ir(self, node: str) -> str | None:
        try:
            kernels = self._build_op(self._cut_out(node)[0]).kernels
        except Exception:
            return None  # the run meets the same error, and reports it
        scripts = [line for kernel in kernels for line in (*kernel.script().splitlines(), "")]
        return "\n".join(line for line in scripts if not line.startswith("# from ")).strip() or None

    def run_op(
        self, node: str, inputs: dict[str, Any], sizes: dict[str, int]
    ) -> list[Any] | Failure:
        try:
            function, holders = self._cut_out(node)
            known = self._recording.weights | {name: inputs[held] for name, held in holders.items()}
            values = [known[parameter.name_hint] for parameter in function.params]
        except Exception as error:
            return failure("isolate", error)
        return self._run(lambda: self._build_op(function).executable, function.params, values)

    def run_program(self, inputs: dict[str, Any], results: list[str] | None) -> list[Any] | Failure:
        try:
            if results is None:
                script = self._graph.load()
                module, weights = relay.frontend.from_pytorch(script, input_infos(self._graph))
            else:
                recording = record(self._graph, Plan(self._announce))
                made = Listing(self._graph, recording).values
                body = relay.Tuple([_as_expression(made[name]) for name in results])
                module, weights = self._module(_closed(body)), recording.weights
        except Exception as error:
            return failure("convert", error)
        given = [p for p in module["main"].params if p.name_hint not in weights]
        values = [inputs[parameter.name_hint] for parameter in given]
        build = functools.cache(lambda: runtime.build(module, weights))
        if results is None:
            self._program = build, given
        return self._run(build, given, values)

    def run_again(self, inputs: dict[str, Any]) -> list[Any] | Failure:
        build, given = self._program
        return self._run(build, given, [inputs[parameter.name_hint] for parameter in given])

    def restart(self) -> None:
        """It has no state."""

    def _run(self, build: Callable[[], Any], given: Any, values: list[Any]) -> list[Any] | Failure:
        run = functools.partial(runtime.run, parameters=given, values=values)
        return build_and_run(build, run, self._announce, failure)

    def _cut_out(self, node: str) -> tuple[Any, dict[str, str]]:
        """A function of the op's own expressions, and the node that each parameter stands for."""
        boundary, parts = self._listing.boundaries[node], self._ops[node].parts
        names = [node] if parts is None else parts.values()
        body = relay.Tuple([_as_expression(self._listing.values[name]) for name in names])
        cutter = _Cutter(boundary, self._recording.infer_type)
        function = _closed(cutter.visit(body))
        return function, {v.name_hint: boundary[known] for known, v in cutter.variables.items()}

    def _build_op(self, function: Any) -> runtime.Built:
        """Layers repeat, so most ops of a model have been built before."""
        digest = tvm.ir.structural_hash(function)
        found = self._builds.find(digest)
        if found is None or not tvm.ir.structural_equal(found[0], function):
            found = function, runtime.build_keeping_kernels(self._module(function))
            self._builds.add(digest, found)
        return found[1]

    def _module(self, function: Any) -> Any:
        module = tvm.IRModule.from_expr(function)
        if "@" in function.astext(show_meta_data=False):  # it calls the prelude, which is large
            module.update(self._recording.prelude)
            module["main"] = function
        return module


class _Cutter(relay.ExprMutator):  # type: ignore[misc]
    def __init__(self, boundary: dict[Any, str], infer_type: Callable[[Any], Any]) -> None:
        super().__init__()
        self._boundary, self._infer_type = boundary, infer_type
        self.variables: dict[Any, Any] = {}

    def visit(self, expr: Any) -> Any:
        known = key(expr)
        if known not in self._boundary:
            return super().visit(expr)
        if known not in self.variables:
            self.variables[known] = relay.var(f"in_{len(self.variables)}", self._infer_type(expr))
        return self.variables[known]


def _as_expression(value: Any) -> Any:
    if isinstance(value, relay.Expr):
        return value
    return relay.const(value, {int: "int64", float: "float64"}.get(type(value)))


def _closed(body: Any) -> Any:
    return relay.Function(relay.analysis.free_vars(body), body)
