"""Keeps standard output for a command's result."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Whatever the program, a library or a child process prints stays out of the result."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def show(result: str) -> None:
    try:
        print(result, flush=True)
    except BrokenPipeError:
        # The reader has seen enough (`| head`). Keep Python from flushing again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
