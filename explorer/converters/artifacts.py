"""Reads `artifact=`: which file, and which converter takes it."""

from __future__ import annotations

import os
from pathlib import Path

from explorer.converters import registry
from explorer.converters.entry import ConverterEntry
from explorer.errors import ExplorerError
from explorer.indexing.rules.story import listed


def locate(artifact: object) -> str:
    if not isinstance(artifact, str | os.PathLike):
        kind = type(artifact).__name__
        raise ExplorerError(f"artifact must be the path of a file, not {kind}. Save it first.")
    path = Path(artifact).expanduser().absolute()
    if not path.exists():
        raise ExplorerError(f"There is no file {artifact}.")
    return str(path)


def converter_for(converter: object, file: str | None) -> ConverterEntry:
    """With none named, the one whose files have that suffix, or else TVM."""
    if file is None:
        return registry.find("tvm" if converter is None else converter)
    name, suffix = Path(file).name, Path(file).suffix.lower()
    takers = [entry for entry in registry.CONVERTERS.values() if suffix in entry.suffixes]
    usual = min(takers, key=lambda entry: entry.first_step is not None, default=None)
    if converter is None and usual is None:
        known = sorted({each for entry in registry.CONVERTERS.values() for each in entry.suffixes})
        raise ExplorerError(
            f"The suffix of {name} names no converter, as {listed(known)} do. Pass converter=."
        )
    entry = registry.find(usual if converter is None else converter)
    loads = entry.functions and entry.functions.load
    if not loads or (usual and entry.suffixes and suffix not in entry.suffixes):
        advice = f"Use converter={usual.info.name!r}." if usual else "Give a Converter load=."
        raise ExplorerError(f"converter={entry.info.name!r} cannot load {name}. {advice}")
    return entry
