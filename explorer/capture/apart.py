"""Runs the user's code in a twin of this process, which is then thrown away.

There their custom ops, patches and settings all hold, and nothing has to be undone. Only Linux
makes such a twin safely. Elsewhere the code runs in this process, and `state.py` undoes some of it.
"""

import contextlib
import contextvars
import importlib
import itertools
import math
import random
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch

from explorer.capture import internals
from explorer.errors import ExplorerError, first_line
from explorer.worker import interrupts, system, watchdog
from explorer.worker.pool import CancelledError
from explorer.worker.twin import Message, Send, Twin

if TYPE_CHECKING:
    from explorer.capture.returning import Shared

_Result = TypeVar("_Result")

LEAST_TIMEOUT = 5.0  # seconds. A limit that suits one kernel would not let PyTorch export
_TORCHS_OWN_TIMEOUT = 600.0
_LIBRARIES = "torch", "sympy", "explorer"


class LostError(ExplorerError):
    """The user's code crashed, ended its process or took too long."""

    def __init__(self, who: str, how: str, *, timed_out: bool = False) -> None:
        advice = " If it only needs longer, raise timeout." * timed_out
        super().__init__(f"{who} {how}.{advice}")
        self.how, self.timed_out = how, timed_out


@dataclass(frozen=True)
class _Draws:
    """The states of the global random generators."""

    of_torch: Any = field(default_factory=torch.get_rng_state)
    of_numpy: Any = field(default_factory=np.random.get_state)
    of_python: Any = field(default_factory=random.getstate)

    def restore(self) -> None:
        torch.set_rng_state(self.of_torch)
        np.random.set_state(self.of_numpy)
        random.setstate(self.of_python)


@dataclass
class _Terms:
    timeout: float = math.inf
    cancelled: threading.Event = field(default_factory=threading.Event)
    draws: _Draws = field(default_factory=_Draws)  # each run's, whatever other threads draw


_terms = contextvars.ContextVar[_Terms | None]("terms", default=None)
_progress = contextvars.ContextVar[Callable[[str], None]]("progress")
_is_apart = False
_late_imports: dict[str, None] = {}  # of libraries, which each new twin would load again


@contextlib.contextmanager
def limited(cancelled: threading.Event, timeout: float | None = None) -> Iterator[None]:
    """Meanwhile each `apart` on this thread obeys these. Without a timeout, the last one holds."""
    outer = _terms.get() or _Terms()
    timeout = outer.timeout if timeout is None else max(timeout, LEAST_TIMEOUT)
    token = _terms.set(_Terms(timeout, cancelled, outer.draws))
    try:
        yield
    finally:
        _terms.reset(token)


def with_timeout(seconds: float) -> contextlib.AbstractContextManager[None]:
    return limited((_terms.get() or _Terms()).cancelled, seconds)


def is_apart() -> bool:
    return _is_apart


def apart(
    function: Callable[[], _Result],
    *,
    who: str = "The program",
    known: Iterable[Any] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> _Result:
    """Call a closure that runs the user's code, and give its result or raise its error.

    The result comes back as a copy, but for the `known` objects and the memory of those that are
    tensors. Raises `LostError`, which names `who`.
    """
    if is_apart():
        return function()
    if not system.CAN_FORK:
        return _in_this_process(function, who, progress)
    from explorer.capture import returning  # a worker's environment may lack cloudpickle

    shared = returning.Shared(known)
    kind, imported, parts = _in_twin(function, shared, who, progress)
    _late_imports.update({n: None for n in imported if n.partition(".")[0] in _LIBRARIES})
    try:
        outcome = shared.decode(parts)
    except (AttributeError, ImportError):  # it names an op or a class of what was imported there
        _import(imported)
        outcome = shared.decode(parts)
    if kind == "error":
        raise outcome
    return outcome  # type: ignore[no-any-return]


def announce(step: str) -> None:
    """From within `apart`, for its `progress`. What follows is PyTorch's work, and gets longer."""
    _progress.get()(step)


def catch_up() -> None:
    """Load the parts of torch that earlier twins had to load for themselves."""
    names = [*_late_imports]
    _late_imports.clear()
    _import(names)


def _import(names: list[str]) -> None:
    with interrupts.deferred():
        for name in names:
            with contextlib.suppress(Exception):
                importlib.import_module(name)


def _in_this_process(
    function: Callable[[], _Result], who: str, progress: Callable[[str], None]
) -> _Result:
    clock = _Clock(_terms.get() or _Terms(), who, progress)
    clock.begin()
    draws, token = _Draws(), _progress.set(clock.step)
    try:
        with watchdog.watching(clock.check):
            return function()
    except SystemExit as leaving:
        raise _portable(leaving, who) from None
    finally:
        _progress.reset(token)
        draws.restore()


class _Clock:
    def __init__(self, terms: _Terms, who: str, progress: Callable[[str], None]) -> None:
        self._terms, self._who, self._progress = terms, who, progress
        self._allow(terms.timeout, "could not start beside a busy thread")

    def begin(self) -> None:
        self._allow(self._terms.timeout)

    def step(self, name: str) -> None:
        self._allow(max(self._terms.timeout, _TORCHS_OWN_TIMEOUT))
        self._progress(name)

    def _allow(self, seconds: float, lapse: str = "did not finish") -> None:
        self._deadline, self._lapse = time.monotonic() + seconds, f"{lapse} in {seconds:g} s"

    def check(self) -> None:
        if self._terms.cancelled.is_set():
            raise CancelledError
        if time.monotonic() > self._deadline:
            self._terms.timeout = LEAST_TIMEOUT  # a caller may go on to try many more inputs
            raise LostError(self._who, self._lapse, timed_out=True)


def _in_twin(
    function: Callable[[], Any], shared: "Shared", who: str, progress: Callable[[str], None]
) -> Message:
    terms, has_threads = _terms.get() or _Terms(), internals.release_thread_pool()

    def job(send: Send) -> None:
        global _is_apart
        _is_apart, loaded = True, len(sys.modules)
        _progress.set(lambda step: send("step", step, ()))
        try:
            internals.do_without_accelerators()
            if not has_threads:
                torch.set_num_threads(1)
            terms.draws.restore()
            kind, parts = "result", shared.encode(function())
        except BaseException as error:
            kind, parts = "error", shared.encode(_portable(error, who))
        # From the end only: each page that holds a name would have to be copied.
        imported = [*itertools.islice(reversed(sys.modules), max(len(sys.modules) - loaded, 0))]
        send(kind, imported[::-1], parts)

    clock = _Clock(terms, who, progress)
    with Twin(clock.check) as twin:
        twin.start(job)
        clock.begin()
        for kind, content, parts in twin.messages():
            if kind != "step":
                return kind, content, parts
            clock.step(content)
        raise LostError(who, twin.wait())


def _portable(error: BaseException, who: str) -> BaseException:
    if isinstance(error, SystemExit):
        code = "" if error.code is None else repr(error.code)
        return ExplorerError(f"{who} called exit({code}).")
    if isinstance(error, KeyboardInterrupt):
        return KeyboardInterrupt()
    if isinstance(error, ExplorerError):
        return ExplorerError(str(error))
    return RuntimeError(f"{first_line(error)}\n\n{''.join(traceback.format_exception(error))}")
