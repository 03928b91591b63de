"""Lists a recorded conversion as the neutral `Conversion` that the diagnosis reads."""

from collections import Counter
from typing import Any

from explorer.converters.coreml.excerpt import Excerpt, operands
from explorer.converters.coreml.recording import Recording, Step
from explorer.converters.coreml.types import UNKNOWN, is_constant, type_of, variables_in
from explorer.converters.protocol import Conversion, IrBinding, Lowered


def list_conversion(
    recording: Recording, excerpts: dict[str, Excerpt], output: str, notes: list[str]
) -> Conversion:
    bindings = _bindings(recording, output)

    def lowered(name: str, step: Step) -> Lowered:
        has_many = name == output or (step.op is not None and step.op.parts is not None)
        value = step.shown
        results = [variable for variable in variables_in(value) if variable in bindings]
        stands_in = step.passed_on is not step.value and not has_many
        return Lowered(
            types=[*map(type_of, value if has_many else [value])] if step.converted else None,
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
        add(variable, "input", recording.owners[variable], line)
    line = max(len(function.inputs), 1) + 2
    owners = _owners(recording, output)
    for op in function.operations:
        printed = op.indented_str().count("\n")
        kind = "weight" if steps[owners[op]].is_weight else op.op_type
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
