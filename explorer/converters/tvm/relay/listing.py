"""Lists a recorded import as the neutral `Conversion` that the diagnosis reads."""

import re
from typing import Any

from tvm import relay

from explorer.capture.script.graph import ScriptGraph
from explorer.converters.protocol import Conversion, IrBinding, Lowered
from explorer.converters.tvm.relay.expressions import arguments, key, leaves, op_name, walk
from explorer.converters.tvm.relay.recorder import STAND_IN, Recording, Step
from explorer.converters.tvm.relay.types import TypeReader, type_text

_MARK = re.compile(r"<explorer (\d+)>")
_NAMED = re.compile(r"\s*(?:let )?(%\w+)(?::.*?)? = ")
_PARAMETERS = "input", "weight"


class Listing:
    """`boundaries` has, for each op, the values that it takes from outside and who holds them."""

    def __init__(self, graph: ScriptGraph, recording: Recording) -> None:
        self._graph, self._recording = graph, recording
        self._types = TypeReader(recording.infer_type)
        self._inputs = {op.name for op in graph.inputs}
        self._owners: dict[Any, tuple[Any, str]] = {}  # each expression, and its node
        self._holders: dict[Any, list[str]] = {name: [name] for name in self._inputs}
        self.boundaries: dict[str, dict[Any, str]] = {}
        self.values: dict[str, Any] = {}  # of each node
        for step in recording.steps:
            self._add(step)
        self._body = recording.module["main"].body
        self._claim(leaves(self._body), graph.output)

    def conversion(self) -> Conversion:
        text, places = self._print()
        names = {known: name for known, (name, _) in places.items()}
        bindings = [
            IrBinding(
                names[known],
                self._op(expr),
                list(dict.fromkeys(names[key(used)] for used in arguments(expr))),
                self._types.of_value(expr),
                node,
                places[known][1],
                self._op(expr) == "stand-in",
            )
            for known, (expr, node) in self._owners.items()
        ]

        def lowered(value: Any, node: str) -> Lowered:
            result = [key(expr) for expr in leaves(value)]
            return Lowered(
                types=self._types.of_value(value),
                result=[names[known] for known in result],
                borrowed=all(self._owners[known][1] != node for known in result),
            )

        nodes = {n: lowered(e, n) for e, n in self._owners.values() if self._op(e) in _PARAMETERS}
        for step in self._recording.steps:
            op, value = step.op, step.shown
            places_of = {op.name: None} | {name: place for place, name in (op.parts or {}).items()}
            for name, place in places_of.items():
                entry = nodes[name] = lowered(value if place is None else value[place], op.name)
                if not step.converted:
                    entry.types, entry.stand_in = None, entry.types
            nodes[op.name].failure = step.failure
            nodes[op.name].needs = list(self.boundaries.get(op.name, {}).values())
        is_tuple = isinstance(self._body, relay.Tuple)
        results = list(self._body.fields) if is_tuple else self._body
        nodes[self._graph.output] = lowered(results, self._graph.output)
        return Conversion(nodes, bindings, text, [])

    def _add(self, step: Step) -> None:
        op = step.op
        operands = set()
        for name, value in op.paired(step.given):
            operands.add(name)
            if isinstance(value, relay.Var):
                self._owners.setdefault(key(value), (value, name))
        if step.converted:
            self._claim(leaves(step.value), op.name)
            self.values[op.name] = step.value
            self.values |= {name: step.value[place] for place, name in (op.parts or {}).items()}
        if op.folded:
            self._claim(leaves(step.passed_on), op.name)
            return
        reached = (key(expr) for expr in walk(leaves(step.value), self._holders))
        self.boundaries[op.name] = {
            known: next((name for name in holders if name in operands), holders[-1])
            for known in reached
            if (holders := self._holders.get(known))
        }
        self._claim(leaves(step.passed_on), op.name)
        held = {op.name: step.passed_on} if op.parts is None else {}
        held |= {name: step.passed_on[place] for place, name in (op.parts or {}).items()}
        for name, value in held.items():
            if isinstance(value, relay.Expr) and leaves(value):
                self._holders.setdefault(key(value), []).append(name)

    def _claim(self, roots: list[Any], node: str) -> None:
        for expr in walk(roots, self._owners):
            self._owners.setdefault(
                key(expr), (expr, key(expr) if key(expr) in self._inputs else node)
            )

    def _op(self, expr: Any) -> str:
        if not isinstance(expr, relay.Var):
            return op_name(expr)
        if expr.name_hint in self._inputs:
            return "input"
        return "stand-in" if expr.name_hint.startswith(STAND_IN) else "weight"

    def _print(self) -> tuple[str, dict[Any, tuple[str, int | None]]]:
        """Relay's own text, and each expression's name and line in it.

        Relay drops what no result uses, such as a lost write, so a `let` keeps that in sight.
        """
        exprs = [expr for expr, _ in self._owners.values()]
        numbers = {key(expr): number for number, expr in enumerate(exprs)}
        used = {key(self._body), *(key(used) for expr in exprs for used in arguments(expr))}
        body = self._body
        for expr in reversed(exprs):
            if key(expr) not in used and not isinstance(expr, relay.Var):
                body = relay.Let(relay.var(f"unused_{numbers[key(expr)]}"), expr, body)

        def annotate(expr: Any) -> str:
            if (
                not isinstance(expr, relay.Expr)
                or isinstance(expr, relay.Var)
                or expr not in numbers
            ):
                return ""
            inferred = type_text(self._recording.infer_type(expr))
            return f" /* ty={inferred} */<explorer {numbers[expr]}>"

        variables = [expr for expr in exprs if isinstance(expr, relay.Var)]
        free = list(relay.analysis.free_vars(body))
        in_use = set(map(key, free))
        unused = [v for v in variables if key(v) not in in_use]
        parameters = sorted([*free, *unused], key=lambda variable: numbers[key(variable)])
        printed = relay.Function(parameters, body).astext(False, annotate)
        lines = printed.partition("/* For debugging")[0].splitlines()[1:]  # without its version
        places: dict[Any, tuple[str, int | None]] = {key(v): (f"%{key(v)}", 1) for v in variables}
        for number, line in enumerate(lines, 1):
            marks = [int(mark) for mark in _MARK.findall(line)]
            named = _NAMED.match(line)
            for mark in marks:
                name = named[1] if named and mark == marks[-1] else f"%inline_{mark}"
                is_result = exprs[mark].same_as(self._body) and not named
                places.setdefault(exprs[mark], ("result" if is_result else name, number))
        for number, expr in enumerate(exprs):
            places.setdefault(key(expr), (f"%inline_{number}", None))
        return _MARK.sub("", "\n".join(lines)), places
