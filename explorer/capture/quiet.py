"""Keeps PyTorch's logs, warnings and graph dumps out of the user's notebook."""

import contextlib
import io
import logging
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

import torch

from explorer.errors import without_warnings


def quietly() -> contextlib.AbstractContextManager[None]:
    """On the main thread it also leaves the random state as it was.

    A view's thread works while cells run, so it may neither silence them nor rewind their draws.
    """
    is_main = threading.current_thread() is threading.main_thread()
    return _whole_process() if is_main else _this_thread()


@contextlib.contextmanager
def _whole_process() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with (
            without_warnings(),
            contextlib.redirect_stderr(io.StringIO()),
            torch.random.fork_rng(devices=[]),
        ):
            yield
    finally:
        logging.disable(level)


@contextlib.contextmanager
def _this_thread() -> Iterator[None]:
    thread, make_record = threading.get_ident(), logging.getLogRecordFactory()

    def record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        made = make_record(*args, **kwargs)
        if threading.get_ident() == thread:
            made.levelno = logging.NOTSET - 1  # below every handler's level
        return made

    logging.setLogRecordFactory(record)
    stream: Any = _OtherThreads(sys.stderr, thread)
    sys.stderr = stream
    try:
        yield
    finally:
        stream.muted = None  # a cell may have kept it, or be about to put it back
        if sys.stderr is stream:
            sys.stderr = stream.original
        if logging.getLogRecordFactory() is record:
            logging.setLogRecordFactory(make_record)


class _OtherThreads:
    """A stream that drops what one thread writes."""

    def __init__(self, original: TextIO, muted: int | None) -> None:
        self.original, self.muted = original, muted

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self.muted else self.original.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)
