"""Runs TVM's own importer, noting which bindings each torch node produces and where it fails."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import tvm
from torch import fx
from tvm import relax
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from explorer.capture.graph import TorchGraph, op_name, producer
from explorer.converters.protocol import Failure
from explorer.converters.relax.exported import ExportedView
from explorer.converters.relax.failures import failure
from explorer.converters.relax.stand_ins import StandIns, can_stand_in

_MARK = "explorer_mark"


@dataclass
class Step:
    """What happened at one torch node."""

    value: Any = None  # what the importer made of it
    passed_on: Any = None  # what its users got: the same, or a stand-in
    bindings: list[relax.Binding] = field(default_factory=list)
    stand_ins: list[relax.Binding] = field(default_factory=list)
    failure: Failure | None = None
    skipped: bool = False
    opaque: bool = False
    printed: str = ""


@dataclass(frozen=True)
class Recording:
    module: tvm.IRModule
    steps: dict[fx.Node, Step]


class Recorder(ExportedProgramImporter):  # type: ignore[misc]
    """Bindings have no source span, so a marker closes each node's and is removed later."""

    convert_map: dict[str, Any]

    def __init__(
        self,
        graph: TorchGraph,
        custom: dict[str, Callable[..., Any]],
        skip: set[str],
        replace: set[str],
        announce: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._graph = graph
        self._skip = skip
        self._replace = replace
        self._announce = announce
        self._steps = {node: Step() for node in graph.nodes if node.op != "get_attr"}
        self._marks: dict[relax.Var, list[relax.Binding]] = {}
        self._stand_ins: StandIns | None = None
        self._in_node = False
        self._lowerings = dict(self.convert_map)
        self._lowerings |= {name: self._bound(function) for name, function in custom.items()}
        # A user's lowering that looks another one up here gets it unrecorded.
        self.convert_map = _Intercepted(self._lowerings, self._intercept)

    def record(self) -> Recording:
        module = self.from_exported_program(ExportedView(self._graph), False, False, False, None)
        module = self.block_builder.get()  # as built: the passes that follow rename variables
        main = module["main"]
        pending: list[relax.Binding] = []
        blocks = []
        for block in main.body.blocks:
            kept = []
            for binding in block.bindings:
                if binding.var in self._marks:
                    self._marks[binding.var].extend(pending)
                    pending = []
                else:
                    pending.append(binding)
                    kept.append(binding)
            blocks.append(type(block)(kept))
        self._steps[self._graph.output].bindings = pending
        body = relax.SeqExpr(blocks, main.body.body)
        module["main"] = relax.Function(main.params, body, main.ret_ty, main.is_pure, main.attrs)
        return Recording(module, self._steps)

    def create_input_vars(self, program: ExportedView) -> Any:
        specs = program.graph_signature.input_specs
        placeholders = {node.name: node for node in self._graph.nodes}
        refused = {}
        try:
            weights, inputs, ranges = super().create_input_vars(program)
        except Exception:
            for spec in specs:
                try:
                    super().create_input_vars(program.with_inputs([spec]))
                except Exception as error:
                    step = self._steps[placeholders[spec.arg.name]]
                    step.failure, step.opaque = failure("convert", error), True
                    refused[spec.arg.name] = relax.Var(spec.arg.name, relax.AnyType())
            accepted = program.with_inputs([s for s in specs if s.arg.name not in refused])
            weights, inputs, ranges = super().create_input_vars(accepted)
        inputs |= refused
        for name, variable in (inputs | weights).items():
            step = self._steps[placeholders[name]]
            step.value = step.passed_on = variable
        return weights, inputs, ranges

    def _check_unsupported_func_type(self, nodes: list[fx.Node]) -> None:
        """Unsupported ops are recorded one by one instead."""

    def _flatten_output_args(self, outputs: Any) -> Any:
        try:
            return super()._flatten_output_args(outputs)
        except Exception as error:
            if self._in_node:
                raise
            self._steps[self._graph.output].failure = failure("convert", error)
            usable = [part if isinstance(part, relax.Expr) else None for part in outputs]
            return super()._flatten_output_args(usable or [None])

    def _bound(self, lowering: Callable[..., Any]) -> Callable[[fx.Node], Any]:
        return lambda node: lowering(node, self)

    def _intercept(self, name: str) -> Callable[[fx.Node], Any]:
        return self._lowerings[name] if self._in_node else self._convert

    def _convert(self, node: fx.Node) -> Any:
        self._announce(node.name)
        if self._stand_ins is None:
            inputs = [step.value for step in self._steps.values() if step.value is not None]
            self._stand_ins = StandIns(self.block_builder, inputs)
        step = self._steps[node]
        example = node.meta["val"]
        source = self._steps[producer(node)]
        step.skipped = node.name in self._skip
        if not step.skipped:
            self._attempt(node, step)
        self._mark(step.bindings)
        if step.skipped or step.failure or node.name in self._replace:
            step.passed_on = self._stand_ins.emit(example)
            step.opaque = not can_stand_in(example)
            self._mark(step.stand_ins)
        else:
            step.passed_on = step.value
            self._stand_ins.learn(example, step.value)
            if source.skipped or source.failure:
                step.skipped, step.opaque = True, not can_stand_in(example)
        return step.passed_on

    def _attempt(self, node: fx.Node, step: Step) -> None:
        name = getattr(node.target, "__name__", "")
        if name not in self._lowerings:
            step.failure = Failure("unsupported", f"no converter for {op_name(node)}")
            return
        printed = io.StringIO()
        self._in_node = True
        try:
            with contextlib.redirect_stdout(printed):
                step.value = self._normalized(self._lowerings[name](node), node)
        except Exception as error:
            step.failure = failure("convert", error)
        finally:
            self._in_node = False
            step.printed = printed.getvalue()

    def _normalized(self, value: Any, node: fx.Node) -> Any:
        """Infer the type of an expression that a lowering returned without emitting it."""
        if isinstance(value, relax.Call | relax.TupleGetItem) and not tvm.ir.is_prim_expr(value):
            return self.block_builder.emit(value)
        if isinstance(value, relax.Tuple):
            return self.block_builder.normalize(value)
        is_relax = isinstance(value, relax.Expr | list | tuple)
        if not is_relax and hasattr(node.meta["val"], "shape") and node.users:
            raise TypeError(f"the lowering returned {type(value).__name__}, not a Relax value")
        return value

    def _mark(self, bindings: list[relax.Binding]) -> None:
        self._marks[self.block_builder.emit(relax.Tuple([]), _MARK)] = bindings


class _Intercepted(dict[str, Any]):
    """A convert map whose lookups go through a function."""

    def __init__(self, entries: dict[str, Any], look_up: Callable[[str], Any]) -> None:
        super().__init__(entries)
        self._look_up = look_up

    def __getitem__(self, name: str) -> Any:
        return self._look_up(name)
