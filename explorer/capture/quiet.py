"""Keeps PyTorch's logs, warnings and graph dumps out of the user's notebook."""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

from explorer.errors import without_warnings


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Other threads are still heard. Python has one filter of warnings, so a view's leaves it."""
    is_main = threading.current_thread() is threading.main_thread()
    with _this_thread(), without_warnings() if is_main else contextlib.nullcontext():
        yield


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
