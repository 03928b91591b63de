"""Runs a script apart first, so that its hang or its crash never gets to this process."""

import contextlib
import functools
import io
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from explorer.capture.apart import announce, apart, catch_up
from explorer.capture.internals import dynamo
from explorer.capture.quiet import quietly
from explorer.converters.scratch import Scratch
from explorer.worker.system import CAN_FORK

_CHANGES_FILES = (
    "os.mkdir",
    "os.remove",
    "os.rename",
    "os.rmdir",
    "os.link",
    "os.symlink",
    "shutil.rmtree",
)
_REACHES_OUT = "subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "socket.connect"

Folder = contextlib.AbstractContextManager[None]


class _ReachedOutError(Exception):
    pass


def rehearse(perform: Callable[[Folder], object], label: str) -> None:
    """`perform` runs it in that working directory. Raises `LostError`, and no error of its own."""

    def rehearsal() -> None:
        tempfile.tempdir, sys.dont_write_bytecode = own, True
        sys.addaudithook(functools.partial(_stay_in, Path(own).resolve()))
        with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()), quietly():
            perform(Scratch().in_place_of(str(Path.cwd())))

    def end(_: str) -> None:
        raise _ReachedOutError

    if CAN_FORK:
        dynamo()
        catch_up()
        folder = tempfile.TemporaryDirectory(prefix="ir-explorer-", ignore_cleanup_errors=True)
        with folder as own, contextlib.suppress(_ReachedOutError):
            apart(rehearsal, who=label, progress=end)


def _stay_in(folder: Path, event: str, arguments: tuple[Any, ...]) -> None:
    """The rehearsal ends before it does something that the real run would then do again."""
    if event == "open":
        paths = arguments[:1] if arguments[2] & (os.O_WRONLY | os.O_RDWR) else ()
    elif event in _CHANGES_FILES:
        is_there = event == "os.mkdir" and Path(os.fsdecode(arguments[0])).is_dir()
        paths = () if is_there else arguments[:2]
    elif event in _REACHES_OUT:
        paths = ("/",)
    else:
        return
    for path in (Path(os.fsdecode(p)).resolve() for p in paths if not isinstance(p, int | None)):
        if not path.is_relative_to(folder) and path != Path(os.devnull):
            announce("reached out")
            threading.Event().wait()
