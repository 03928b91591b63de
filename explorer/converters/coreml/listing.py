"""Lists a recorded conversion as the neutral `Conversion` that the diagnosis reads."""

from collections import Counter
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from coremltools.converters.mil.mil import Var

from explorer.capture.graph import SymbolicType
from explorer.converters.coreml.excerpt import Excerpt, operands
from explorer.converters.coreml.recording import Recording, Step
from explorer.converters.coreml.source import Source
from explorer.converters.coreml.types import UNKNOWN, is_constant, is_state, type_of, variables_in
from explorer.converters.protocol import Conversion, IrBinding, Lowered


def list_conversion(
    recording: Recording, excerpts: dict[str, Excerpt], source: Source, notes: list[str]
) -> Conversion:
    output = source.output
    bindings = _bindings(recording, output)
    redeclared = _redeclared(recording, source)

    def types_of(step: Step, values: list[Any]) -> list[SymbolicType]:
        expected = step.op.types if step.op else [step.expected]
        return [
            _where_it_counts(type_of(value), wanted, redeclared[value])
            if wanted and isinstance(value, Var) and value in redeclared
            else type_of(value)
            for value, wanted in zip(values, chain(expected, repeat(None)), strict=False)
        ]

    def lowered(name: str, step: Step) -> Lowered:
        has_many = name == output or (step.op is not None and step.op.parts is not None)
        value = step.shown
        results = [variable for variable in variables_in(value) if variable in bindings]
        stands_in = step.passed_on is not step.value and not has_many
        return Lowered(
            types=types_of(step, value if has_many else [value]) if step.converted else None,
            stand_in=[type_of(step.passed_on)] if stands_in else None,
            result=[bindings[variable].name for variable in results],
            needs=list(excerpts[name].inputs.values()) if name in excerpts else [],
            failure=step.failure,
            opaque=step.opaque,
            borrowed=all(bindings[v].node != name or is_constant(v) for v in results),
        )

    nodes = {name: Lowered(types=[UNKNOWN]) for name in recording.ignored}
    nodes |= {name: lowered(name, step) for name, step in recording.steps.items()}
    text = recording.function.to_str("main").strip()
    return Conversion(nodes, list(bindings.values()), text, notes)


def _redeclared(recording: Recording, source: Source) -> dict[Any, set[str]]:
    """The variables that follow from an input to which `inputs` gives another "dtype" or "size".

    Integers may be declared as floats, and a dynamic size as a number. Then values decide.
    """
    found: dict[Any, set[str]] = {}
    for op in source.inputs if source.options.get("inputs") else ():
        value = recording.steps[op.name].value
        wanted, got = op.types[0], type_of(value)
        if _kind(wanted) != _kind(got):
            found.setdefault(value, set()).add("dtype")
        if _without_fixed(got, wanted) != got:
            found.setdefault(value, set()).add("size")
    for op in recording.function.operations if found else ():
        if inherited := {how for v in operands(op) for how in found.get(v, ())}:
            found |= dict.fromkeys(op.outputs, inherited)
    return found


def _where_it_counts(got: SymbolicType, wanted: SymbolicType, other: set[str]) -> SymbolicType:
    if "dtype" in other and _kind(wanted) not in ("float", _kind(got)):
        got = replace(got, dtype=None)
    return _without_fixed(got, wanted) if "size" in other else got


def _kind(each: SymbolicType) -> str:
    return (each.dtype or "").rstrip("0123456789")


def _without_fixed(got: SymbolicType, wanted: SymbolicType) -> SymbolicType:
    if not got.dims or len(got.dims) != len(wanted.dims or ()):
        return got
    dims = (
        None
        if size is not None and size.is_Integer and free is not None and not free.is_Integer
        else size
        for size, free in zip(got.dims, wanted.dims or (), strict=True)
    )
    return replace(got, dims=tuple(dims))


def _bindings(recording: Recording, output: str) -> dict[Any, IrBinding]:
    """Like MIL's printer, this leaves out constants, but for those that stand for a node."""
    function, steps = recording.function, recording.steps
    held = {v for step in steps.values() for v in variables_in([step.value, step.passed_on])}
    bindings: dict[Any, IrBinding] = {}
    taken: Counter[str] = Counter()

    def add(variable: Any, op: str, owner: str, line: int | None) -> None:
        count = taken[variable.name]  # names become unique only in a later pass
        taken[variable.name] += 1
        used = operands(variable.op) if variable.op else []
        stands_in = variable.op in recording.stand_ins
        bindings[variable] = IrBinding(
            f"%{variable.name}" + (f" ({count + 1})" if count else ""),
            "stand-in" if stands_in else op,
            list(dict.fromkeys(bindings[source].name for source in used if source in bindings)),
            [type_of(variable)],
            owner,
            line,
            stands_in,
        )

    for line, variable in enumerate(function.inputs.values(), 1):
        add(variable, "weight" if is_state(variable) else "input", recording.owners[variable], line)
    line = max(len(function.inputs), 1) + 2
    owners = _owners(recording, output)
    for op in function.operations:
        printed = op.indented_str().count("\n")
        kind = "weight" if steps[owners[op]].is_weight and not printed else op.op_type
        for variable in op.outputs:
            if printed or variable in held:
                add(variable, kind, owners[op], line if printed else None)
        line += printed
    return bindings


def _owners(recording: Recording, output: str) -> dict[Any, str]:
    """An op that a lowering put before another belongs with that one."""
    owners, owner = {}, output
    for op in reversed(recording.function.operations):
        owners[op] = owner = recording.owners.get(op, owner)
    return owners
