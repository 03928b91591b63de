"""Which MIL ops each torch op produced, noted while Core ML's frontend runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import coremltools as ct
from coremltools.converters.mil.mil import Var
from coremltools.converters.mil.mil.block import curr_block

from explorer.capture.graph import SymbolicType
from explorer.converters import intercepting
from explorer.converters.coreml import refusals
from explorer.converters.coreml.frontend import run_frontend
from explorer.converters.coreml.source import Source, TorchOp, origin
from explorer.converters.coreml.stand_ins import StandIns, can_stand_in
from explorer.converters.coreml.types import is_constant, is_state, variables_in
from explorer.converters.failures import failure
from explorer.converters.intercepting import Plan, leaves
from explorer.converters.protocol import Failure

_UNBOUND: Any = object()


@dataclass
class Step(intercepting.Step):
    """What happened at an op, at one of its results, or at an input or a weight."""

    op: TorchOp | None = None
    was_constant: bool = False  # Core ML would have known its value, which a stand-in lacks
    is_weight: bool = False
    uses: list[str] = field(default_factory=list)
    expected: SymbolicType | None = None  # PyTorch's type, of one of an op's several results


@dataclass
class Recording:
    function: Any = None
    steps: dict[str, Step] = field(default_factory=dict)  # in the order of conversion
    owners: dict[Any, str] = field(default_factory=dict)  # for each MIL op and input, its step
    stand_ins: set[Any] = field(default_factory=set)  # MIL ops
    ignored: list[str] = field(default_factory=list)  # ops after the point where Core ML stopped
    spells_infinity: bool = False  # it wrote `types.INFINITY` for an infinite constant


def record(source: Source, plan: Plan) -> Recording:
    refused: dict[str, Failure] = {}

    def attempt() -> Recording:
        recorder = _Recorder(source, plan, refused)
        with source.following(refused):
            run_frontend(source.accepted([*refused, *writes]), recorder.convert_nodes)
        return recorder.recording

    writes = refusals.of_writes(source)
    try:
        recording = attempt()
    except Exception:
        refused.clear()
        refused |= refusals.of_inputs(source)
        if not refused:
            raise
        recording = attempt()
    for name, refusal in writes.items():
        step = recording.steps.setdefault(name, Step())
        step.failure = step.failure or refusal
    return recording


class _Recorder:
    def __init__(self, source: Source, plan: Plan, refused: dict[str, Failure]) -> None:
        self._source, self._plan, self._refused = source, plan, refused
        self._ops = {op.name: op for op in source.ops}
        self._stand_ins = StandIns()
        self._broken: dict[str, Failure] = {}  # lists and constants, whose users take the blame
        self._makers: dict[str, str] = {}  # for the frontend's name of a value, its step
        self.recording = Recording()
        self._steps = self.recording.steps

    def convert_nodes(
        self, original: Callable[..., None], context: Any, graph: Any, early_exit: bool = True
    ) -> None:
        """Takes the place of the frontend's loop, and calls it for one node at a time."""
        self._context, self.recording.function = context, curr_block()
        self._loop = original
        self._take_inputs()
        finished = False
        for node in graph.nodes:
            op = origin(node)
            if finished and op and op.name in self._refused:  # while reading the graph
                refusal = refusals.explained(self._refused[op.name], op, [])
                self._steps[op.name] = Step(op, failure=refusal)
            elif finished:
                self.recording.ignored += [op.name] if op else []
            elif op:
                self._convert_op(node, op)
            else:
                self._arrange(node)
            finished = early_exit and all(name in context for name in graph.outputs)
        self._plan.announce("listing")
        self._take_outputs(graph.outputs)
        if self.recording.function.opset_version is None:  # as it is if the call stops at MIL
            self.recording.function.opset_version = ct.target.iOS13

    def _lower(self, node: Any) -> None:
        self._loop(self._context, SimpleNamespace(nodes=[node], outputs=[]))

    def _take_inputs(self) -> None:
        """The frontend has bound the inputs first, and then the weights."""
        bound = self._context._current_graph[-1]
        parameters = self.recording.function.inputs.values()
        states = [variable for variable in parameters if is_state(variable)]
        # A trace reads each state at its first use, where that would pass for a part of the op.
        if not self._source.signature.is_exported and states:
            self._context.convert_input_to_tensor_type(SimpleNamespace(inputs=self._source.states))
        self._claim(self._source.output)
        self.recording.owners |= dict.fromkeys(states, self._source.output)
        for op, name, parameter in zip(self._source.inputs, list(bound), parameters, strict=False):
            value = bound[name]
            self.recording.owners |= {parameter: op.name, value.op or parameter: op.name}
            step = self._steps[op.name] = Step(op, value=value, failure=self._refused.get(op.name))
            self._pass_on(step, [name])

    def _convert_op(self, node: Any, op: TorchOp) -> None:
        self._plan.announce(op.name)
        given = [self._value(name) for name in node.inputs]
        step = Step(op, skipped=op.name in self._plan.skip)
        self._take_constants(step, op.paired(given))
        self._steps[op.name] = step
        step.failure = self._refused.get(op.name) or self._inherited(node)
        if step.converted:
            try:
                self._lower(node)
                step.value = self._results(node, op)
            except Exception as error:
                step.failure = failure("convert", error)
        self._claim(op.name)
        if step.failure:
            step.failure = refusals.explained(step.failure, op, given)
            for used in map(self._steps.__getitem__, step.uses):
                used.opaque |= used.was_constant  # it may have raised for want of a constant
        elif any(self._steps[n].opaque for n in step.uses) and not all(map(can_stand_in, op.types)):
            step.skipped = True  # its dtype would only repeat that of the stand-in before it
        self._pass_on(step, node.outputs)
        if step.passed_on is not step.value:
            sources = map(self._steps.__getitem__, step.uses)
            constant = all(s.was_constant or _all_constant(s.passed_on) for s in sources)
            step.was_constant = constant and not _all_constant(step.passed_on)

    def _take_constants(self, user: Step, operands: list[tuple[str, Any]]) -> None:
        """Weights, and the ops that PyTorch's own passes folded, show only as operands."""
        for name, value in operands:
            if name not in self._steps and isinstance(value, Var) and value.op:
                op = self._ops.get(name)
                self._steps[name] = Step(op, value=value, passed_on=value, is_weight=op is None)
                self.recording.owners |= dict.fromkeys([value.op, *_state_behind(value)], name)
            user.uses += [name] if name in self._steps else []

    def _results(self, node: Any, op: TorchOp) -> Any:
        values = [self._value(name) for name in node.outputs]
        if op.parts is None:
            missing = values == [_UNBOUND] and op.types[0].is_tensor
            values = [None] if values in ([], [_UNBOUND]) else values
        else:
            if len(values) == 1 and isinstance(values[0], list | tuple):
                values = list(values[0])
            missing = any(n >= len(values) or values[n] in (None, _UNBOUND) for n in op.parts)
        if missing:
            raise ValueError("its lowering does not give every result that the program uses")
        return values[0] if op.parts is None else values

    def _pass_on(self, step: Step, names: list[str]) -> None:
        """Give the op's users its results, or stand-ins for them."""
        op = step.op
        assert op
        self._makers |= dict.fromkeys(names, op.name)
        parts = {0: op.name} if op.parts is None else op.parts
        values = [step.value] if op.parts is None else step.value
        if step.converted and self._plan.replace.isdisjoint(parts.values()):
            step.passed_on = step.value
            for expected, value in zip(op.types, values, strict=False):
                self._stand_ins.learn(expected, value)
            passed = values
        else:
            passed = [
                values[place]
                if step.converted and place in parts and parts[place] not in self._plan.replace
                else self._stand_in(op, place, parts.get(place, op.name))
                for place in range(len(op.types))
            ]
            step.passed_on = passed[0] if op.parts is None else passed
            step.opaque = not all(map(can_stand_in, op.types))
            bound = passed if len(names) > 1 else [step.passed_on]
            self._context._current_graph[-1].update(zip(names, bound, strict=False))
        for place, name in (op.parts or {}).items():
            value = values[place] if step.converted else None
            self._steps[name] = Step(
                value=value,
                passed_on=passed[place],
                skipped=not step.converted,
                expected=op.types[place],
            )

    def _stand_in(self, op: TorchOp, place: int, owner: str) -> Any:
        value = self._stand_ins.emit(op.types[place], owner)
        self.recording.stand_ins.update(self._claim(owner))
        return value

    def _arrange(self, node: Any) -> None:
        """A constant, or a node that packs or unpacks values. The report has none of these."""
        problem = self._inherited(node)
        if problem is None:
            try:
                self._lower(node)
            except Exception as error:
                problem = failure("convert", error)
        number = node.attr.get("value") if node.kind == "constant" else None
        self.recording.spells_infinity |= isinstance(number, float) and math.isinf(number)
        if problem:
            self._broken |= dict.fromkeys(node.outputs, problem)
        makers = [self._makers[n] for n in leaves(node.inputs, str) if n in self._makers]
        self._claim(makers[0] if makers else self._source.output)

    def _take_outputs(self, names: list[str]) -> None:
        step = self._steps[self._source.output] = Step()
        step.failure = next((self._broken[name] for name in names if name in self._broken), None)
        try:
            results = [value for name in names if (value := self._context[name]) is not None]
            self.recording.function.set_outputs(results)
            step.value = step.passed_on = results
        except Exception as error:
            step.failure = step.failure or refusals.of_results(error, names)
            self.recording.function._outputs = []

    def _inherited(self, node: Any) -> Failure | None:
        return next(filter(None, map(self._broken.get, leaves(node.inputs, str))), None)

    def _value(self, name: Any) -> Any:
        if isinstance(name, list | tuple):
            return [*map(self._value, name)]
        is_bound = isinstance(name, str) and name in self._context
        return self._context[name] if is_bound else _UNBOUND

    def _claim(self, owner: str) -> list[Any]:
        """The MIL ops that were added since the last claim."""
        function, owners = self.recording.function, self.recording.owners
        added = []
        for op in reversed(function.operations):
            if op in owners:
                break
            added.append(op)
        # The builder adds an op before it infers its type, and leaves it there if that raises.
        for op in [op for op in added if op.outputs is None]:
            op._output_vars = []
            function.remove_ops([op])
            added.remove(op)
        owners |= dict.fromkeys(added, owner)
        return added


def _state_behind(value: Any) -> list[Any]:
    """If it is the cast of a state that was read: the op that reads, and the state."""
    read = value.op.x.op if value.op.op_type == "cast" else None
    return [read, read.input] if read and read.op_type == "read_state" else []


def _all_constant(value: Any) -> bool:
    return all(map(is_constant, variables_in(value)))
