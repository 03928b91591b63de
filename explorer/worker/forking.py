"""Forks a process whose other threads may be computing. For Linux only."""

import contextlib
import ctypes
import functools
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

_HOLD = 0.1  # seconds for which other threads wait for the GIL before they ask for it
_POLL = 500  # microseconds

_one_at_a_time = threading.Lock()


def fork(meanwhile: Callable[[], None] = lambda: None) -> int:
    """As `os.fork`, at a moment when no other thread computes in native code.

    The child would find that thread's locks held for good, and a fork during a product of NumPy's
    OpenBLAS hangs the parent. `meanwhile` is called during the wait, and may raise to end it.
    """
    numpy = sys.modules.get("numpy.random")  # whose lock is held while its holder awaits the GIL
    draws = numpy.get_bit_generator().lock if numpy else contextlib.nullcontext()
    with _one_at_a_time, draws, _keeping_the_gil():
        while any(map(_is_running, _other_threads())):
            meanwhile()
            _libc().usleep(_POLL)
        return os.fork()


@contextlib.contextmanager
def _keeping_the_gil() -> Iterator[None]:
    """A thread that comes out of native code then cannot go in again."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_HOLD)
    try:
        time.sleep(0)  # ends the waits that began under the usual interval
        yield
    finally:
        sys.setswitchinterval(usual)


def _other_threads() -> set[int | None]:
    return {thread.native_id for thread in threading.enumerate()} - {threading.get_native_id()}


def _is_running(thread: int | None) -> bool:
    libc, status = _libc(), ctypes.create_string_buffer(64)
    file = libc.open(f"/proc/self/task/{thread}/stat".encode(), os.O_RDONLY)
    if file >= 0:
        libc.read(file, status, ctypes.c_size_t(len(status) - 1))
        libc.close(file)
    return status.value.rpartition(b") ")[2][:1] in (b"R", b"D")


@functools.cache
def _libc() -> Any:
    """Unlike Python's own, these calls do not let go of the GIL."""
    return ctypes.PyDLL(None)


# Python 3.12 warns of the very locks that `fork` waits for.
warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning, __name__)
