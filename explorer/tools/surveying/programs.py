"""Reads the `programs` argument of `survey`: the rows."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from explorer import gallery
from explorer.errors import ExplorerError

Subject = dict[str, Any]
"""The arguments of `explore` that describe a program."""

_KEYS = "program", "args", "kwargs", "dynamic_shapes"


def subjects(programs: Any) -> dict[str, Subject]:
    """By the name of each row."""
    if programs is None:
        programs = gallery.names()
    if isinstance(programs, Mapping):
        named = [(str(name), _subject(given)) for name, given in programs.items()]
    else:
        alone = isinstance(programs, str) or callable(programs) or _is_call(programs)
        listed = programs if isinstance(programs, Iterable) and not alone else [programs]
        named = [(_name(subject), subject) for subject in map(_subject, listed)]
    if not named:
        raise ExplorerError("programs is empty. Leave it out to survey the gallery.")
    rows: dict[str, Subject] = {}
    repeats: Counter[str] = Counter()
    for name, subject in named:
        unique = name
        while unique in rows:
            repeats[name] += 1
            unique = f"{name} ({repeats[name] + 1})"
        rows[unique] = subject
    return rows


def _is_call(given: object) -> bool:
    """Whether it is `(program, args)` or `(program, args, kwargs)`, and no list of programs."""
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        return False
    return (
        callable(given[0])
        and isinstance(given[1], tuple | torch.Tensor | None)
        and not _is_call(given[1])
    )


def _subject(given: Any) -> Subject:
    if isinstance(given, str | os.PathLike):
        if Path(given).suffix.lower() == ".pt2":
            return {"program": given}
        given = gallery.build(str(given))
    if isinstance(given, Mapping):
        if "program" not in given or not given.keys() <= set(_KEYS):
            raise ExplorerError(
                f"A program given as a dict has the keys {', '.join(_KEYS)}, of which the first "
                f"is required. This one has {', '.join(map(str, given)) or 'none'}."
            )
        return dict(given)
    if isinstance(given, tuple | list) and len(given) in (2, 3):
        return dict(zip(_KEYS, given, strict=False))
    if hasattr(given, "example_inputs"):  # an exported program
        return {"program": given}
    raise ExplorerError(
        "Each program is a name in the gallery, a (program, args) pair or the path of a .pt2 "
        f"file, not {type(given).__name__}."
    )


def _name(subject: Subject) -> str:
    program = subject["program"]
    if isinstance(program, str | os.PathLike):
        return Path(program).name
    return str(getattr(program, "__name__", type(program).__name__))
