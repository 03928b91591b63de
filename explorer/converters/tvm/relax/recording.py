"""Which bindings each torch node produced, noted while one of TVM's importers runs."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import tvm
from torch import fx
from tvm import relax

from explorer.capture.graph import TorchGraph, op_name, producer
from explorer.converters.failures import failure
from explorer.converters.protocol import Failure
from explorer.converters.tvm.relax.stand_ins import StandIns, can_stand_in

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
    notes: list[str] = field(default_factory=list)


class Notes:
    """Bindings have no source span, so a marker closes each node's and is removed later."""

    def __init__(
        self, graph: TorchGraph, skip: set[str], replace: set[str], announce: Callable[[str], None]
    ) -> None:
        self._graph = graph
        self._skip = skip
        self._replace = replace
        self._announce = announce
        self._marks: dict[relax.Var, list[relax.Binding]] = {}
        self._stand_ins: StandIns | None = None
        self.steps = {node: Step() for node in graph.nodes if node.op != "get_attr"}
        self.in_node = False

    def convert(
        self, node: fx.Node, builder: relax.BlockBuilder, lower: Callable[[], Any] | None
    ) -> Any:
        """The value that the node's users get. `lower` is None for an op with no converter."""
        self._announce(node.name)
        if self._stand_ins is None:
            inputs = [step.value for step in self.steps.values() if step.value is not None]
            self._stand_ins = StandIns(builder, inputs)
        step = self.steps[node]
        example = node.meta["val"]
        source = self.steps[producer(node)]
        step.skipped = node.name in self._skip
        if not step.skipped:
            self._attempt(node, builder, lower)
        self.mark(builder, step.bindings)
        if step.skipped or step.failure or node.name in self._replace:
            step.passed_on = self._stand_ins.emit(example)
            step.opaque = not can_stand_in(example)
            self.mark(builder, step.stand_ins)
        else:
            step.passed_on = step.value
            self._stand_ins.learn(example, step.value)
            if source.skipped or source.failure:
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
        self.steps[self._graph.output].bindings = pending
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
    """A convert map whose lookups go through a function."""

    def __init__(self, entries: dict[Any, Any], look_up: Callable[[Any], Any]) -> None:
        super().__init__(entries)
        self._look_up = look_up

    def __getitem__(self, name: Any) -> Any:
        return self._look_up(name)
