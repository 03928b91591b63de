"""The program behind a report, for whatever is asked of it after `explore` has returned."""

import contextlib
import copy
import dataclasses
import difflib
import pkgutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.api.run import Run
from explorer.capture import heap
from explorer.capture.captured import Captured
from explorer.capture.isolation import one_at_a_time
from explorer.capture.program import Program
from explorer.converters import environment, registry
from explorer.converters import lowerings as choice
from explorer.converters.destination import TARGETS, Destination
from explorer.diagnose.draft import Follower
from explorer.diagnose.oracle import doubt_about, has_values
from explorer.diagnose.pipeline import Settings, diagnose
from explorer.errors import ExplorerError
from explorer.report.model import Finding, Report
from explorer.report.run import RunRecord, TargetInfo
from explorer.tools.probing.variants import Variant, Variants
from explorer.tools.reproduce.reporter import Reporter
from explorer.tools.running import export
from explorer.tools.running.trial import Request, Trial
from explorer.worker import interpreter, pool
from explorer.worker.process import WorkerLostError

Progress = Callable[..., None]
"""Takes a step's name, and then how many of how many parts are done if that is known."""

_WAIT = 0.1  # seconds between looks at a cancellation, while another call has its turn
_OPS_LISTED = 8

# What each of `registry.CAPTURES` makes, for the title of the left pane.
_GRAPHS = {
    "core-aten": "torch.export, decomposed",
    "functional-aten": "torch.export, functional",
    "onnx-aten": "torch.export, decomposed for ONNX",
    "fx": "torch.fx",
    "torchscript": "TorchScript",
}


def _silent(*_: object) -> None:
    """No progress is shown."""


@dataclass(eq=False)
class _Call:
    cancelled: threading.Event
    lease: pool.Lease | None = None


class LiveProgram:
    """Any thread may call any method. Calls take turns, except `cancel`."""

    def __init__(
        self,
        program: Program,
        settings: Settings,
        python: str | None,
        progress: Progress = _silent,
        follow: Follower | None = None,
    ) -> None:
        heap.collect_if_grown()
        self._program, self._settings = program, settings
        self._python = interpreter.locate(python)  # the working directory may change
        self._lowerings = choice.NAMED | {settings.lowerings.info.name: settings.lowerings}
        self._calls: set[_Call] = set()
        self._calls_lock = threading.Lock()
        self.reporter = Reporter()
        self._captured, self.report = self._diagnose(settings, progress, follow)

    def __deepcopy__(self, memo: dict[int, Any]) -> "LiveProgram":
        """A report of its own, for the same program."""
        twin = self._twin()
        twin.report = copy.deepcopy(self.report, memo)
        return twin

    @property
    def python(self) -> str | None:
        return self._python

    @property
    def captured(self) -> Captured:
        return self._captured

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def choices(self) -> list[str]:
        """The names of the lowerings that `examine` and `run` take."""
        return list(self._lowerings) if self._settings.converter.takes_lowerings else ["stock"]

    def examine(self, lowerings: str, progress: Progress = _silent) -> Report:
        """The report for other lowerings. `report` stays as it is."""
        return self._diagnose(self._with(lowerings), progress)[1]

    def through(self, converter: str, python: str | None, lowerings: str | None) -> "LiveProgram":
        """The same program under a converter, with these lowerings or our own if it takes any."""
        entry = registry.find(converter)
        chosen = self._lowerings.get(lowerings or "", self._settings.lowerings)
        chosen = chosen if entry.takes_lowerings else choice.NAMED["stock"]
        settings = dataclasses.replace(self._settings, converter=entry, lowerings=chosen)
        if (settings, python) == (self._settings, self._python):
            return self
        twin = self._twin()
        twin._settings, twin._python = settings, python
        twin._captured, twin.report = twin._diagnose(settings, _silent)
        return twin

    def variants(self) -> Iterator[Variant]:
        """Other inputs that PyTorch accepts, which may show what the example hides."""
        if self._captured.graph is None or not has_values(self._captured):
            raise ExplorerError("Probing needs a captured graph, and tensors that have values.")
        found = iter(Variants(self._captured, self.report))
        while True:
            with one_at_a_time:
                variant = next(found, None)
            if variant is None:
                return
            yield variant

    def on_inputs(self, program: Program | None) -> "LiveProgram":
        """A variant's program, or else our own, with its indexing ops run."""
        return self.on_program(program or self._program, check="indexing")

    def on_program(
        self, program: Program, ticket: threading.Event | None = None, **settings: Any
    ) -> "LiveProgram":
        """Another program, with our settings but for those given. `cancel` takes the `ticket`."""
        other = copy.copy(self)  # its call is among ours while it lasts
        other._program = program
        other._settings = dataclasses.replace(self._settings, **settings)
        other._captured, other.report = other._diagnose(other._settings, _silent, ticket=ticket)
        return other._twin()

    def with_note(self, note: str) -> "LiveProgram":
        twin = self._twin()
        twin.report = dataclasses.replace(self.report, notes=[note, *self.report.notes])
        return twin

    def targets(self) -> list[TargetInfo]:
        self._require_kernels()
        with self._turn(_silent) as (lease, _):
            try:
                return lease.call("kernels.targets", timeout=self._settings.timeout)  # type: ignore[no-any-return]
            except WorkerLostError as lost:
                raise ExplorerError(f"The worker {lost.how} while looking for devices.") from None

    def run(
        self,
        node: str | Finding | None = None,
        target: str = "auto",
        *,
        arch: str | None = None,
        remote: str | None = None,
        lowerings: Any = None,
        progress: Progress = _silent,
        ticket: threading.Event | None = None,
    ) -> Run:
        """See `Exploration.run`. The record becomes `report.run`. `cancel` takes the `ticket`."""
        self._require_kernels()
        request = Request(
            self._name_of(node),
            Destination(target, arch, remote),
            self._with(lowerings),
            doubt_about(self.report),
        )
        self._require_sendable(request.settings)
        with self._turn(progress, ticket) as (lease, step):
            result = Trial(self._captured, request, lease, step).run()
            if ticket and ticket.is_set():  # whatever a killed worker left behind is no verdict
                raise pool.CancelledError
            self.report = dataclasses.replace(self.report, run=result.record)

        def write(folder: Path, progress: Progress) -> None:
            self._export(request, result.record, folder, progress)

        return Run(result.record, result.outputs, result.source, write)

    def cancel(self, ticket: threading.Event | None = None) -> None:
        """Kill the worker of each call in progress, which raises `pool.CancelledError`.

        With a `ticket`, only the run that has it is cancelled, even if it has yet to begin.
        """
        with self._calls_lock:
            if ticket:
                ticket.set()
            for call in self._calls:
                if ticket in (None, call.cancelled):
                    call.cancelled.set()
                    if call.lease:
                        call.lease.cancel()

    def _twin(self) -> "LiveProgram":
        twin = copy.copy(self)
        twin._calls, twin._calls_lock = set(), threading.Lock()
        twin.reporter = Reporter()
        return twin

    def _diagnose(
        self,
        settings: Settings,
        progress: Progress,
        follow: Follower | None = None,
        ticket: threading.Event | None = None,
    ) -> tuple[Captured, Report]:
        self._require_sendable(settings)
        # Leased first, so that a new worker starts up while PyTorch exports.
        with self._turn(progress, ticket) as (lease, step):
            entry = settings.converter
            capture = pkgutil.resolve_name(registry.CAPTURES[entry.graph])
            captured = capture(self._program, step, *[lease] * entry.guides_capture)
            report = diagnose(captured, settings, lease, step, follow)
        fell_back = captured.traced and bool(captured.failures)
        return captured, dataclasses.replace(
            report,
            graph="a trace of one run" if fell_back else _GRAPHS.get(entry.graph, ""),
            runs_kernels=entry.runs_kernels,
            takes_lowerings=entry.takes_lowerings,
        )

    def _export(
        self, request: Request, record: RunRecord, folder: Path, progress: Progress
    ) -> None:
        if record.target == "opencl":
            raise ExplorerError(
                "An opencl run cannot be exported: TVM's wheel has no OpenCL runtime. "
                "Export a cpu or cuda run, or take the kernels from run.source."
            )
        export.check_folder(folder)
        arch = record.arch if record.target == "cuda" else None
        remote = request.where.remote if record.target == "cpu" else None  # for its processor
        same = dataclasses.replace(request, where=Destination(record.target, arch, remote))
        with self._turn(progress) as (lease, step):
            package, expected = Trial(self._captured, same, lease, step).package()
        export.write(folder, self.report.title, record, package, expected)

    @contextlib.contextmanager
    def _turn(
        self, progress: Progress, ticket: threading.Event | None = None
    ) -> Iterator[tuple[pool.Lease, Progress]]:
        call = _Call(ticket or threading.Event())

        def step(*parts: Any) -> None:
            if call.cancelled.is_set():
                raise pool.CancelledError
            progress(*parts)

        def forget() -> None:
            with self._calls_lock:
                self._calls.discard(call)

        with contextlib.ExitStack() as stack:
            stack.callback(forget)
            with self._calls_lock:
                self._calls.add(call)
            while not one_at_a_time.acquire(timeout=_WAIT):
                step("Waiting for another call")
            stack.callback(one_at_a_time.release)
            entry = self._settings.converter
            stack.enter_context(environment.explained(entry, self._python))
            lease = stack.enter_context(pool.lease(self._python, entry.implementation))
            stack.callback(forget)  # before the worker can be anyone else's
            with self._calls_lock:
                if call.cancelled.is_set():
                    raise pool.CancelledError
                call.lease = lease
            yield lease, step

    def _with(self, lowerings: Any) -> Settings:
        if lowerings is None:
            return self._settings
        known = self._lowerings.get(lowerings) if isinstance(lowerings, str) else None
        return dataclasses.replace(self._settings, lowerings=known or choice.choose(lowerings))

    def _require_sendable(self, settings: Settings) -> None:
        if settings.lowerings.pickled and settings.lowerings.ops:
            environment.require_same_python(self._python)

    def _require_kernels(self) -> None:
        if not self._settings.converter.runs_kernels:
            name = self._settings.converter.info.name
            raise ExplorerError(
                f"converter={name!r} gives no Relax, so there is nothing to compile. "
                "Explore with converter='tvm' to run kernels."
            )

    def _name_of(self, given: object) -> str | None:
        """None for the whole program."""
        if given is None:
            return None
        if isinstance(given, Finding) and given.node is None:
            raise ExplorerError("That finding is on no op. run() runs the whole program.")
        name = given.node if isinstance(given, Finding) else given
        nodes = {node.name: node for node in self.report.nodes}
        if not isinstance(name, str) or name not in nodes:
            if name in ("auto", *TARGETS):
                raise ExplorerError(f"{name!r} is no node. Write run(target={name!r}).")
            ops = [n.name for n in sorted(nodes.values(), key=lambda n: not n.indexing)]
            ops = [op for op in ops if nodes[op].role == "op"]
            near = difflib.get_close_matches(str(name), ops, _OPS_LISTED) or ops[:_OPS_LISTED]
            advice = f" Name an op such as {', '.join(map(repr, near))}, or" if near else " Use"
            raise ExplorerError(f"Unknown node {name!r}.{advice} None for the whole program.")
        if nodes[name].role == "output":
            return None
        if nodes[name].role != "op":
            raise ExplorerError(f"{name} is no op but the graph's {nodes[name].role}.")
        return name
