"""A working directory in which a converter's functions cannot overwrite the user's files."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def working_in(folder: str) -> Iterator[None]:
    """`contextlib.chdir`, which Python 3.10 lacks."""
    before = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


class Scratch:
    """Many write "model.onnx", which would end up holding a part of the model."""

    def __init__(self) -> None:
        self._original: Path | None = None
        sys.addaudithook(self._supply)

    @contextlib.contextmanager
    def in_place_of(self, folder: str) -> Iterator[None]:
        with tempfile.TemporaryDirectory(prefix="ir-explorer-") as own, working_in(own):
            self._original = Path(folder)
            try:
                yield
            finally:
                self._original = None

    def _supply(self, event: str, arguments: tuple[Any, ...]) -> None:
        """What Python opens by a relative path finds its folder, and a copy if it reads."""
        if event != "open" or not self._original or isinstance(arguments[0], int):
            return
        path = Path(os.fsdecode(arguments[0]))
        if path.is_absolute() or ".." in path.parts or path.exists():
            return
        source = self._original / path
        if source.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        if source.is_file() and not arguments[2] & os.O_TRUNC:
            shutil.copyfile(source, path.absolute())
