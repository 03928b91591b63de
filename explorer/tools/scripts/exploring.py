"""From a script's text to its report."""

import dataclasses
import itertools
from typing import Any

from explorer.api import exploring as api
from explorer.api.exploration import Exploration
from explorer.capture.program import Program, prepare
from explorer.converters import environment, registry
from explorer.converters import lowerings as choice
from explorer.diagnose.options import validate
from explorer.errors import ExplorerError
from explorer.indexing.rules.story import count
from explorer.report.model import Check, Unchecked
from explorer.tools.scripts import running
from explorer.tools.scripts.handover import Handover
from explorer.tools.scripts.text import Cleaned, lines_named

_MOST_CASES = 12


def explore(
    script: Cleaned,
    file: str,
    label: str,
    converter: str | None = None,
    lowerings: Any = None,
    check: Check = "all",
    python: str | None = None,
    timeout: float = 120,
) -> Exploration:
    """What is left out is taken from the script.

    A reporter often shows a case that works beside the one that does not. So each conversion is
    explored with each set of inputs, until one has a finding.
    """
    validate(check, timeout)
    if converter is not None:
        registry.find(converter)
    choice.choose(lowerings or "stock")  # both before the script runs, which may take long

    def examine(case: Handover, earlier: list[Handover], gaps: list[Unchecked]) -> Exploration:
        notes = [*case.adjustments]
        if earlier:
            lines = lines_named([each.line for each in earlier])
            notes.append(f"found nothing in {count(len(earlier), 'other case')}, on {lines}")
        entry = _converter(case, converter, python, notes)
        own = case.lowerings if entry.takes_lowerings and not lowerings else None
        if case.lowerings and not own:
            notes.append("left out its `custom_convert_map`")
        program = _program(case, entry, notes)
        program = dataclasses.replace(
            program,
            notes=[f"Script: {note}." for note in dict.fromkeys(notes)],
            unchecked=[*program.unchecked, *gaps],
        )
        chosen = choice.choose(own or lowerings or "stock")
        return api.examine(program, entry, chosen, check, timeout, python)

    conversions = running.Conversions(script, file, label)
    cases = (case for conversion in conversions for case in conversion.with_each_input())
    done: list[Handover] = []
    gaps: list[Unchecked] = []
    partly: list[Unchecked] = []
    for case in itertools.islice(cases, _MOST_CASES):
        gaps += partly
        report = examine(case, done, gaps)
        if case.slip and report.ok:
            raise case.slip
        if report.findings:
            return report
        partly = [
            Unchecked(f"{gap.what}, in the case on line {case.line}", gap.reason)
            for gap in report.unchecked
            if gap not in gaps
        ][:1]
        done.append(case)
    *done, last = done
    if next(cases, None):
        left = Unchecked("the script's other cases", f"at most {_MOST_CASES} are explored")
    elif conversions.missed:
        left = Unchecked(
            f"the conversion on {lines_named(conversions.missed)}", "the script did not get there"
        )
    else:
        return report
    return examine(last, done, [*gaps, left])


def _converter(
    case: Handover, asked: str | None, python: str | None, notes: list[str]
) -> registry.ConverterEntry:
    entry = registry.find(asked or case.converter)
    if entry.info.name == "relay" and not (asked or python) and environment.lack(entry, None):
        notes.append(
            "used `tvm`, since the installed TVM has no Relay. --python takes an environment "
            "with TVM 0.19 or older"
        )
        return registry.find("tvm")
    return entry


def _program(case: Handover, entry: registry.ConverterEntry, notes: list[str]) -> Program:
    """`torch.jit.script` gives another graph than a trace does, with other faults."""
    use, gaps = case.use, []
    if case.scripted is not None and entry.graph == "torchscript":
        try:
            return prepare(case.scripted, use.args, use.kwargs, None)
        except ExplorerError as refusal:
            gaps.append(Unchecked("the graph of `torch.jit.script`", str(refusal).rstrip(".")))
    if case.scripted is not None:
        notes.append("took the plain module in place of the scripted one")
    program = prepare(use.program, use.args, use.kwargs, use.dynamic_shapes)
    return dataclasses.replace(program, unchecked=gaps)
