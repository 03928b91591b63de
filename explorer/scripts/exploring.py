"""From a script's text to its report."""

import dataclasses
from typing import Any

from explorer import api
from explorer.capture.program import prepare
from explorer.converters import environment, registry
from explorer.exploration import Exploration
from explorer.lowerings import choice
from explorer.options import validate
from explorer.report.model import Check
from explorer.scripts import running
from explorer.scripts.text import Cleaned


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
    """What is left out is taken from the script."""
    validate(check, timeout)
    if converter is not None:
        registry.find(converter)
    choice.choose(lowerings or "stock")  # both before the script runs, which may take long
    found = running.run(script, file, label)
    name = converter or found.converter
    if (
        name == "relay"
        and not (converter or python)
        and environment.lack(registry.find(name), None)
    ):
        name = "tvm"
        found.adjustments.append(
            "used `tvm`, since the installed TVM has no Relay. --python takes an environment "
            "with TVM 0.19 or older"
        )
    entry = registry.find(name)
    if found.lowerings and (lowerings or not entry.takes_lowerings):
        found.adjustments.append("left out its `custom_convert_map`")
    elif found.lowerings:
        lowerings = found.lowerings
    use = found.use
    program = prepare(use.program, use.args, use.kwargs, use.dynamic_shapes)
    notes = [f"Script: {adjustment}." for adjustment in dict.fromkeys(found.adjustments)]
    program = dataclasses.replace(program, notes=notes)
    chosen = choice.choose(lowerings or "stock")
    report = api.examine(program, entry, chosen, check, timeout, python)
    if found.slip and report.ok:
        raise found.slip
    return report
