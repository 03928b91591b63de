"""Ends Python code that hangs in this very process, where no twin can be made for it."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

_TICK = 0.5  # seconds


class _Stalled(BaseException):
    """Like an interrupt, it passes through code that catches every `Exception`."""


@contextlib.contextmanager
def watching(check: Callable[[], None]) -> Iterator[None]:
    """Once `check` raises, so does the block. Only the main thread of a Unix process is watched."""
    main = threading.main_thread()
    if threading.current_thread() is not main or not hasattr(signal, "pthread_kill"):
        yield
        return
    finished, errors = threading.Event(), list[Exception]()

    def watch(thread: int) -> None:
        while not finished.wait(_TICK):
            try:
                check()
            except Exception as error:
                errors.append(error)
                # A signal also ends a sleep. No timer is set, so others keep theirs.
                signal.pthread_kill(thread, signal.SIGVTALRM)

    def stop(*_: object) -> None:
        if not finished.is_set():
            raise _Stalled

    previous = signal.signal(signal.SIGVTALRM, stop)
    watcher = threading.Thread(target=watch, args=(main.ident,), daemon=True)
    watcher.start()
    try:
        yield
    except _Stalled:
        raise errors[0] from None
    finally:
        finished.set()
        watcher.join()
        signal.signal(signal.SIGVTALRM, previous)
