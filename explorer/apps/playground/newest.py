"""Runs slow jobs one at a time, and only ever the newest."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Newest(Generic[Result]):
    """A job starts once none has followed it for `pause` seconds. Its result is delivered only
    if none has followed it by the end. The thread lives only while there is work."""

    def __init__(self, pause: float) -> None:
        self._pause = pause
        self._changed = threading.Condition()
        self._job: tuple[Callable[[], Result], Callable[[Result], None]] | None = None
        self._thread: threading.Thread | None = None

    def submit(self, work: Callable[[], Result], deliver: Callable[[Result], None]) -> None:
        with self._changed:
            self._job = work, deliver
            self._changed.notify()
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._serve, daemon=True)
                self._thread.start()

    def cancel(self) -> None:
        with self._changed:
            self._job = None
            self._changed.notify()

    def _serve(self) -> None:
        while True:
            with self._changed:
                while self._job is not None and self._changed.wait(self._pause):
                    pass
                job = self._job
                if job is None:
                    self._thread = None
                    return
            work, deliver = job
            result = work()
            with self._changed:
                if self._job is job:
                    self._job = None
                    deliver(result)
