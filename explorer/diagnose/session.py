"""A converter in the worker, holding one graph, that survives the worker's loss."""

import copy
from typing import Any

from explorer.capture.captured import Captured
from explorer.capture.transport import pack
from explorer.converters.protocol import Conversion, Failure
from explorer.converters.recipe import Recipe
from explorer.converters.sightings import Sightings, Watch
from explorer.diagnose.public import Outcome, PublicCall
from explorer.worker.pool import Lease
from explorer.worker.process import Worker, WorkerLostError

_SETUP_SECONDS = 300


class Session:
    def __init__(
        self, lease: Lease, captured: Captured, recipe: Recipe, public: PublicCall | None = None
    ) -> None:
        assert captured.graph is not None
        self._lease, self._captured, self._graph = lease, captured, captured.graph
        self._nodes = {node.name for node in captured.graph.nodes}
        self._lowerings, self._timeout = recipe.lowerings, recipe.timeout
        self.watches = recipe.intercepts and recipe.converter.watches
        self._keywords = recipe.sent if recipe.converter.configurable else None
        self.public = public
        self._prefix = ""  # the attribute of the converter that takes the calls
        self._holder: Worker | None = None  # the worker in which the graph is open
        self._is_converted = False
        self._replace: set[str] = set()
        self.versions: dict[str, str] = {}
        self.holder: Worker | None = None  # where the whole program has been built and run
        self.given: Outcome | None = None  # the whole program's, in a further call
        self.crashes: dict[str, WorkerLostError] = {}  # the nodes whose conversion lost a worker

    def first_step(self) -> "Session":
        """For the converter's `first_step`, which holds the same graph. This session is over."""
        session = copy.copy(self)
        session._prefix, session._is_converted = "first_step.", False
        session._replace, session.crashes, session.public = set(), {}, None
        return session

    def convert(self, replace: set[str]) -> Conversion | Failure | WorkerLostError:
        self._replace = set(replace)
        while True:
            outcome = self._call("convert", set(self.crashes), self._replace)
            if not isinstance(outcome, WorkerLostError):
                self._is_converted = True
                return outcome  # type: ignore[no-any-return]
            if outcome.step is None or outcome.step not in self._nodes - self.crashes.keys():
                return outcome
            self.crashes[outcome.step] = outcome

    def low_level_ir(self, node: str) -> str | None:
        text = self._call("low_level_ir", node, confirm=False)
        return text if isinstance(text, str) else None

    def run_op(self, node: str, inputs: dict[str, Any], sizes: dict[str, int]) -> Outcome:
        return self._call("run_op", node, inputs, sizes)  # type: ignore[no-any-return]

    def run_program(
        self, inputs: dict[str, Any], results: list[str] | None = None, *, confirm: bool = True
    ) -> Outcome:
        """The public call decides. If both fail, the hooks tell better where."""
        if self.given is not None and results is None:
            return self.given
        asks = self.public and results is None and not self._captured.failures
        public = self.public.whole if self.public and asks else None
        if isinstance(public, list) or getattr(public, "timed_out", False):
            return public  # type: ignore[return-value]
        own: Outcome = self._call("run_program", inputs, results, confirm=confirm)
        if results is None and isinstance(own, list):
            self.holder = self._lease.worker
        return public if public is not None and isinstance(own, list) else own

    def watch_program(
        self, inputs: dict[str, Any], watch: Watch
    ) -> Sightings | Failure | WorkerLostError:
        """The results are the public call's, if that decides."""
        public = self.public.whole if self.public and not self._captured.failures else None
        if not isinstance(public, list | None):
            return public
        own: Sightings | Failure | WorkerLostError
        own = self._call("watch_program", inputs, watch, confirm=False)
        self.holder = self._lease.worker if isinstance(own, Sightings) else None
        return Sightings(public, own.seen) if public and isinstance(own, Sightings) else own

    def call_kernels(self, method: str, *args: Any) -> Any:
        """Call the converter's `kernels`, whose state a lost worker takes with it."""
        self._restore(converted=True)
        return self._lease.call(f"kernels.{method}", *args, timeout=self._timeout)

    def _call(self, method: str, *args: Any, confirm: bool = True) -> Any:
        try:
            self._restore(converted=method in ("run_op", "low_level_ir"))
            return self._lease.call(self._prefix + method, *args, timeout=self._timeout)
        except WorkerLostError as lost:
            if lost.timed_out or not confirm:
                return lost
        # An earlier kernel may have corrupted that worker, or someone killed it. Only a crash
        # that repeats in a new one is this step's.
        return self._call(method, *args, confirm=False)

    def _restore(self, *, converted: bool) -> None:
        self._lease.renew()
        if self._holder is not self._lease.worker:
            self._holder, self._is_converted = None, False
            if self._keywords:
                self._lease.call("configure", self._keywords, timeout=_SETUP_SECONDS)
            given = self._captured.given or pack(self._graph, self._captured.symbols.example)
            self.versions = self._lease.call("open", given, self._lowerings, timeout=_SETUP_SECONDS)
            self._holder = self._lease.worker
        if converted and not self._is_converted:
            arguments = set(self.crashes), self._replace
            self._lease.call(f"{self._prefix}convert", *arguments, timeout=_SETUP_SECONDS)
            self._is_converted = True
