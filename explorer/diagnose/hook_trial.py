"""Decides how far a converter's hooks can be trusted with the versions that are installed.

They reach into private names. With releases that the tests have not seen they must first pass a
trial, and even then the converter's public call gives the verdict.
"""

from collections.abc import Callable
from dataclasses import replace

import torch

from explorer.capture.program import Program
from explorer.converters import environment
from explorer.converters.lowerings import STOCK
from explorer.converters.recipe import Recipe
from explorer.errors import ExplorerError
from explorer.report.model import Report
from explorer.worker.pool import CancelledError

Examine = Callable[[Program, Recipe], Report]

_RAISING = "capture", "convert", "build", "run", "crash"
_passed: dict[object, str | None] = {}  # by environment: why the hooks do not fit it


class _Sum(torch.nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x + y


def fitted(program: Program, recipe: Recipe, examine: Examine) -> tuple[Program, Recipe]:
    entry, python = recipe.converter, recipe.python
    if not (entry.implementation and entry.functions):
        return program, recipe
    if not (unfamiliar := environment.unfamiliar(entry, python)):
        return program, recipe
    if not recipe.intercepts:
        return program, recipe.without_hooks()  # or the worker would still load them
    if reason := environment.keeps_graph_out(entry, python):
        return from_outside(program, recipe, reason)
    key = entry.implementation, python, unfamiliar
    if key not in _passed:
        _passed[key] = _trial(recipe, unfamiliar, examine)
    if reason := _passed[key]:
        return from_outside(program, recipe, reason)
    return program, replace(recipe, doubts_hooks=True)


def from_outside(program: Program, recipe: Recipe, reason: str) -> tuple[Program, Recipe]:
    if recipe.lowerings is not STOCK:
        raise ExplorerError(f"{reason}. Other lowerings than its own need them: leave those out.")
    note = f"{reason}. So it was examined from outside, by converting parts of the program."
    return replace(program, notes=[*program.notes, note]), recipe.without_hooks()


def _trial(recipe: Recipe, versions: str, examine: Examine) -> str | None:
    """Why the hooks do not fit, if so. Raises if the converter itself does not work."""
    program = Program("x + y", _Sum().eval(), (torch.ones(2, 3), torch.ones(2, 3)), {})
    usual = Recipe.of(recipe.converter, python=recipe.python)
    try:
        if not examine(program, usual).findings:
            return None
    except (CancelledError, environment.GapError):
        raise
    except Exception:
        pass  # if that is not the hooks' doing, it is raised again below
    failures = (f for f in examine(program, usual.without_hooks()).findings if f.kind in _RAISING)
    if recipe.is_default and (failure := next(failures, None)):  # options may take another path
        raise environment.GapError(
            f"converter={recipe.converter.info.name!r} cannot even convert x + y with {versions}, "
            f"so the fault is in that environment. {failure.message}"
        )
    return f"The explorer's hooks into the converter do not fit {versions}"
