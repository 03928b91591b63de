"""Which bindings each torch node produced, noted while one of TVM's importers runs."""

import contextlib
import functools
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import tvm
from torch import fx
from tvm import relax

from explorer.capture.graph import TorchGraph, op_name, producer
from explorer.converters import intercepting
from explorer.converters.failures import failure
from explorer.converters.intercepting import Plan
from explorer.converters.protocol import Failure
from explorer.converters.tvm.relax.stand_ins import StandIns, can_stand_in

_MARK = "explorer_mark"


@dataclass
class Step(intercepting.Step):
    bindings: list[relax.Binding] = field(default_factory=list)
    stand_ins: list[relax.Binding] = field(default_factory=list)
    printed: str = ""


@dataclass(frozen=True)
class Recording:
    module: tvm.IRModule
    steps: dict[fx.Node, Step]
    notes: list[str] = field(default_factory=list)


class Notes:
    """Bindings have no source span, so a marker closes each node's and is removed later."""

    def __init__(self, graph: TorchGraph, plan: Plan) -> None:
        self.graph, self._plan = graph, plan
        self.nodes = {node.name: node for node in graph.nodes}
        self._marks: dict[relax.Var, list[relax.Binding]] = {}
        self._stand_ins: StandIns | None = None
        self.steps = {node: Step() for node in graph.nodes if node.op != "get_attr"}
        self.in_node = False

    def take_inputs(self, nodes: list[fx.Node], variables: list[relax.Var]) -> None:
        for node, variable in zip(nodes, variables, strict=True):
            self.steps[node].value = self.steps[node].passed_on = variable

    def convert(
        self, node: fx.Node, builder: relax.BlockBuilder, lower: Callable[[], Any] | None
    ) -> Any:
        """The value that the node's users get. `lower` is None for an op with no converter."""
        self._plan.announce(node.name)
        if self._stand_ins is None:
            inputs = [step.value for step in self.steps.values() if step.value is not None]
            self._stand_ins = StandIns(builder, inputs)
        step = self.steps[node]
        example = node.meta["val"]
        source = self.steps[producer(node)]
        step.skipped = node.name in self._plan.skip
        if not step.skipped:
            self._attempt(node, builder, lower)
        self.mark(builder, step.bindings)
        if not step.converted or node.name in self._plan.replace:
            step.passed_on = self._stand_ins.emit(example)
            step.opaque = not can_stand_in(example)
            self.mark(builder, step.stand_ins)
        else:
            step.passed_on = step.value
            self._stand_ins.learn(example, step.value)
            if not source.converted:
                step.skipped, step.opaque = True, not can_stand_in(example)
        return step.passed_on

    def mark(self, builder: relax.BlockBuilder, bindings: list[relax.Binding]) -> None:
        """All that was emitted since the last mark will go into `bindings`."""
        self._marks[builder.emit(relax.Tuple([]), _MARK)] = bindings

    def finish(self, module: tvm.IRModule, notes: list[str]) -> Recording:
        """Takes the module as built: the passes that follow rename variables."""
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
        self.steps[self.graph.output].bindings = pending
        body = relax.SeqExpr(blocks, main.body.body)
        module["main"] = relax.Function(main.params, body, main.ret_ty, main.is_pure, main.attrs)
        return Recording(module, self.steps, notes)

    def _attempt(
        self, node: fx.Node, builder: relax.BlockBuilder, lower: Callable[[], Any] | None
    ) -> None:
        step = self.steps[node]
        if lower is None:
            step.failure = Failure("unsupported", f"no converter for {op_name(node)}")
            return
        printed = io.StringIO()
        self.in_node = True
        try:
            with contextlib.redirect_stdout(printed):
                step.value = _normalized(builder, lower(), node)
        except Exception as error:
            step.failure = failure("convert", error)
        finally:
            self.in_node = False
            step.printed = printed.getvalue()


def _normalized(builder: relax.BlockBuilder, value: Any, node: fx.Node) -> Any:
    """Infer the type of an expression that a lowering returned without emitting it."""
    if isinstance(value, relax.Call | relax.TupleGetItem) and not tvm.ir.is_prim_expr(value):
        return builder.emit(value)
    if isinstance(value, relax.Tuple):
        return builder.normalize(value)
    is_relax = isinstance(value, relax.Expr | list | tuple)
    if not is_relax and hasattr(node.meta["val"], "shape") and node.users:
        raise TypeError(f"the lowering returned {type(value).__name__}, not a Relax value")
    return value


class Intercepted(dict[Any, Any]):
    """A convert map that has every op, and records it. A lowering finds the plain map here."""

    def __init__(self, lowerings: dict[Any, Any], importer: Any, notes: Notes) -> None:
        super().__init__(lowerings)
        self._importer, self._notes = importer, notes

    def __contains__(self, key: object) -> bool:
        return not self._notes.in_node or super().__contains__(key)

    def __getitem__(self, key: Any) -> Any:
        notes, lowering = self._notes, self.get(key)

        def convert(node: fx.Node) -> Any:
            lower = functools.partial(lowering, node) if lowering else None
            return notes.convert(notes.nodes[node.name], self._importer.block_builder, lower)

        return super().__getitem__(key) if notes.in_node else convert
