"""Ends a step that hangs in this process. Those in another have a time limit of their own."""

import contextlib
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator

from explorer.worker.pool import Lease
from explorer.worker.twin import Twin

_TICK = 0.5  # seconds
_WAITING = Lease.call.__code__, Lease.settle.__code__, Twin.messages.__code__


class Stalled(BaseException):
    """Like an interrupt, it passes through code that catches every `Exception`."""


@contextlib.contextmanager
def limit(seconds: float) -> Iterator[Callable[[], None]]:
    """Gives a function to call at each step. Only the main thread of a Unix process is watched."""
    main = threading.main_thread()
    if threading.current_thread() is not main or not hasattr(signal, "pthread_kill"):
        yield lambda: None
        return
    finished = threading.Event()
    last = time.monotonic()

    def step() -> None:
        nonlocal last
        last = time.monotonic()

    def watch(thread: int) -> None:
        while not finished.wait(_TICK):
            stack = traceback.walk_stack(sys._current_frames()[thread])
            if any(frame.f_code in _WAITING for frame, _ in stack):
                step()
            elif time.monotonic() - last > seconds:
                step()
                # A signal also ends a sleep. No timer is set, so others keep theirs.
                signal.pthread_kill(thread, signal.SIGVTALRM)

    def stop(*_: object) -> None:
        if not finished.is_set():
            raise Stalled

    previous = signal.signal(signal.SIGVTALRM, stop)
    watcher = threading.Thread(target=watch, args=(main.ident,), daemon=True)
    watcher.start()
    try:
        yield step
    finally:
        finished.set()
        watcher.join()
        signal.signal(signal.SIGVTALRM, previous)
