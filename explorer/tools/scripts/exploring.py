"""From a script's text to its report."""

import dataclasses
import itertools
from typing import Any

from explorer.capture.program import Program, prepare
from explorer.converters import environment, registry
from explorer.converters.entry import TORCHSCRIPT, ConverterEntry
from explorer.converters.recipe import Recipe
from explorer.diagnose.examine import Examination, examine
from explorer.diagnose.task import Task
from explorer.errors import ExplorerError
from explorer.indexing.rules.story import count, listed
from explorer.report.model import Check, Unchecked
from explorer.tools.scripts import running
from explorer.tools.scripts.handover import Handover
from explorer.tools.scripts.text import Cleaned, lines_named

_MOST_CASES = 12


def explore(
    script: Cleaned,
    file: str,
    label: str,
    task: Task,
    converter: str | None = None,
    lowerings: Any = None,
    check: Check = "all",
    python: str | None = None,
    timeout: float = 120,
) -> Examination:
    """What is left out is taken from the script.

    A reporter often shows a case that works beside the one that does not. So each conversion is
    explored with each set of inputs, until one has a finding.
    """
    # Before the script runs, which may take long.
    asked = Recipe.of(
        converter or "tvm", lowerings=lowerings, check=check, python=python, timeout=timeout
    )

    def of_case(case: Handover, earlier: list[Handover], gaps: list[Unchecked]) -> Examination:
        notes = [*case.adjustments]
        if earlier:
            lines = lines_named([each.line for each in earlier])
            notes.append(f"found nothing in {count(len(earlier), 'other case')}, on {lines}")
        entry = _converter(case, converter, python, notes)
        own = case.lowerings if entry.takes_lowerings and not lowerings else None
        if case.lowerings and not own:
            notes.append("left out its `custom_convert_map`")
        options, left_out = case.options, []
        if options and (lowerings or not entry.functions or entry.info.name != case.converter):
            keys = listed([f"`{key}`" for key in options])
            notes.append(f"left out {keys}, so the converter's defaults were examined instead")
            if entry.info.name == case.converter:
                left_out = [Unchecked(f"the conversion with {keys}", "only the defaults ran")]
            options = {}
        elif options and own:
            options, own = options | {"custom_convert_map": own}, None
        program = _program(case, entry, notes)
        program = dataclasses.replace(
            program,
            notes=[f"Script: {note}." for note in dict.fromkeys(notes)],
            unchecked=[*program.unchecked, *left_out, *gaps],
        )
        recipe = Recipe.of(
            entry, options=options, check=check, python=asked.python, timeout=timeout
        )
        return examine(program, recipe.with_lowerings(own or lowerings), task)

    conversions = running.Conversions(script, file, label)
    cases = (case for conversion in conversions for case in conversion.with_each_input())
    done: list[Handover] = []
    gaps: list[Unchecked] = []
    partly: list[Unchecked] = []
    for case in itertools.islice(cases, _MOST_CASES):
        gaps += partly
        examined = of_case(case, done, gaps)
        if examined.report.findings:
            return examined
        if case.slip:
            raise case.slip
        partly = [
            Unchecked(f"{gap.what}, in the case on line {case.line}", gap.reason)
            for gap in examined.report.unchecked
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
        return examined
    return of_case(last, done, [*gaps, left])


def _converter(
    case: Handover, asked: str | None, python: str | None, notes: list[str]
) -> ConverterEntry:
    entry = registry.find(asked or case.converter)
    if entry.info.name == "relay" and not (asked or python) and environment.lack(entry, None):
        notes.append(
            "used `tvm`, since the installed TVM has no Relay. --python takes an environment "
            "with TVM 0.19 or older"
        )
        return registry.find("tvm")
    return entry


def _program(case: Handover, entry: ConverterEntry, notes: list[str]) -> Program:
    """`torch.jit.script` gives another graph than a trace does, with other faults."""
    use, gaps = case.use, []
    if case.scripted is not None and entry.graph == TORCHSCRIPT:
        try:
            return prepare(case.scripted, use.args, use.kwargs, None)
        except ExplorerError as refusal:
            gaps.append(Unchecked("the graph of `torch.jit.script`", str(refusal).rstrip(".")))
    if case.scripted is not None:
        notes.append("took the plain module in place of the scripted one")
    program = prepare(use.program, use.args, use.kwargs, use.dynamic_shapes)
    return dataclasses.replace(program, unchecked=gaps)
