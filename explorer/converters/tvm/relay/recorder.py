"""Runs Relay's PyTorch frontend one op at a time, and notes what each became or why it failed."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import tvm
from tvm import relay
from tvm.relay.frontend import pytorch as frontend

from explorer.capture.graph import SymbolicType
from explorer.capture.script.graph import ScriptGraph, ScriptOp
from explorer.converters import intercepting
from explorer.converters.intercepting import Plan
from explorer.converters.protocol import Failure
from explorer.converters.tvm.relay.errors import failure
from explorer.converters.tvm.relay.expressions import leaves
from explorer.converters.tvm.relay.types import relay_type

STAND_IN = "stand_in"


@dataclass
class Step(intercepting.Step):
    """Its value is an expression, a number, or a list of those."""

    op: ScriptOp
    given: list[Any]  # Relay's values for its operands


@dataclass(frozen=True)
class Recording:
    module: Any
    weights: dict[str, Any]
    steps: list[Step]
    infer_type: Callable[[Any], Any]
    prelude: Any  # the module of the functions that lowerings may call


def input_infos(graph: ScriptGraph) -> list[tuple[str, tuple[tuple[int, ...], str | None]]]:
    return [
        (op.name, (tuple(map(int, op.types[0].dims or ())), op.types[0].dtype))  # type: ignore[arg-type]
        for op in graph.inputs
    ]


def record(graph: ScriptGraph, plan: Plan) -> Recording:
    made: list[_Recorder] = []

    def recorder(*args: Any, **kwargs: Any) -> _Recorder:
        made.append(_Recorder(graph, plan, *args, **kwargs))
        return made[-1]

    with mock.patch.object(frontend, "PyTorchOpConverter", recorder):
        module, weights = relay.frontend.from_pytorch(graph.load(), input_infos(graph))
    used, prelude = made[0], made[0].prelude.mod
    # The frontend has put `main` there, which inference would then take for any expression.
    functions = {name: f for name, f in prelude.functions.items() if name.name_hint != "main"}
    library = tvm.IRModule(functions, prelude.type_definitions)
    infer_type = functools.partial(used.infer_type, mod=library)
    return Recording(module, weights, used.steps, infer_type, library)


class _Recorder(frontend.PyTorchOpConverter):  # type: ignore[misc]
    def __init__(self, graph: ScriptGraph, plan: Plan, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._graph, self._plan = graph, plan
        self._stand_ins = 0
        self.steps: list[Step] = []

    def report_missing_conversion(self, op_names: Any) -> None:
        """Unsupported ops are recorded one by one instead."""

    def convert_operators(self, operators: Any, outputs: dict[str, Any], ret_names: Any) -> Any:
        for name, node in operators:
            if op := self._graph.op_of(node):
                self._convert(op, name, node, outputs)
            else:
                super().convert_operators([(name, node)], outputs, [])
        self._plan.announce("listing")
        return super().convert_operators([], outputs, ret_names)

    def _convert(self, op: ScriptOp, name: str, node: Any, outputs: dict[str, Any]) -> None:
        self._plan.announce(op.name)
        step = Step(op, [outputs[value.debugName()] for value in node.inputs()])
        self.steps.append(step)
        names = [value.debugName() for value in node.outputs()]
        step.skipped = op.name in self._plan.skip
        if not step.skipped:
            self._attempt(step, name, node, outputs)
        step.passed_on = self._passed_on(step)
        outputs.update(zip(names, step.passed_on if names[1:] else [step.passed_on], strict=False))

    def _attempt(self, step: Step, name: str, node: Any, outputs: dict[str, Any]) -> None:
        try:
            super().report_missing_conversion([node.kind()])
        except NotImplementedError:
            step.failure = Failure("unsupported", f"no converter for {node.kind()}")
            return
        try:
            super().convert_operators([(name, node)], outputs, [])
            values = [outputs[value.debugName()] for value in node.outputs()]
            value = values if values[1:] else values[0]
            if step.op.parts is not None and not step.op.folded:
                value = _parts(value, step.op)
            # It infers most types itself, but not all, and a later op would get the blame.
            for expr in leaves(value):
                self.infer_type_with_prelude(expr)
            step.value = value
        except Exception as error:
            step.failure = failure("convert", error)

    def _passed_on(self, step: Step) -> Any:
        op, replace = step.op, self._plan.replace
        wrong = {place for place, name in (op.parts or {}).items() if name in replace}
        if not step.converted or op.name in replace:
            wrong = set(range(len(op.types)))
        elif not wrong:
            return step.value
        parts = [self._stand_in(t) if n in wrong else step.value[n] for n, t in enumerate(op.types)]
        return parts[0] if op.parts is None else parts

    def _stand_in(self, expected: SymbolicType) -> Any:
        if expected.scalar is not None and expected.scalar.is_Integer:
            return int(expected.scalar)
        self._stand_ins += 1
        return relay.var(f"{STAND_IN}_{self._stand_ins}", relay_type(expected))


def _parts(value: Any, op: ScriptOp) -> list[Any]:
    """Several results as a list, which the frontend then unpacks without making new expressions."""
    if isinstance(value, relay.Tuple):
        value = value.fields
    if isinstance(value, relay.Expr) or len(value) != len(op.types):
        raise TypeError(f"it does not give the {len(op.types)} results that PyTorch does")
    if lacking := [place for place in op.parts or () if value[place] is None]:
        raise TypeError(f"it gives None for result {lacking[0]}, which the program uses")
    set_span = getattr(frontend, "set_span", lambda part, _: part)
    return [set_span(part, op.name) for part in value]
