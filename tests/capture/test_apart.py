"""The user's code runs in a twin of their process, and nothing that it does gets back."""

import atexit
import contextlib
import ctypes
import functools
import importlib
import os
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch

import explorer
from explorer.capture import apart
from explorer.capture.parcel import Parcel
from explorer.capture.program import prepare
from explorer.converters.recipe import Recipe
from explorer.diagnose.examine import examine
from explorer.diagnose.task import Task
from explorer.worker import system
from explorer.worker.pool import CancelledError

pytestmark = pytest.mark.skipif(not system.CAN_FORK, reason="Only Linux makes a twin.")

X = torch.arange(12.0).reshape(3, 4)
CACHES = """\
import functools
import torch

MASK, CALLS = None, 0

@functools.lru_cache
def offsets(n):
    return torch.arange(n).float()

class Cached(torch.nn.Module):
    branches = False

    def forward(self, x):
        global MASK, CALLS
        CALLS += 1
        if MASK is None:
            MASK = torch.ones(x.shape[1])
        if not hasattr(Cached, "table"):
            Cached.table = torch.full((4,), 2.0)
        y = (x + offsets(4)) * MASK * Cached.table + CALLS
        if self.branches and y.sum() > 0:
            y = y + 1
        return y[:, ::3]
"""


@pytest.fixture
def caches(tmp_path, monkeypatch):
    """An imported module of the user's. Afterwards it must be as it was, and work."""
    (tmp_path / "my_caches.py").write_text(CACHES)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("my_caches")
    yield module
    del sys.modules["my_caches"]
    assert (module.MASK, module.CALLS, module.offsets.cache_info().currsize) == (None, 0, 0)
    assert not hasattr(module.Cached, "table")
    assert module.Cached()(X).tolist() == [[1, 13], [9, 21], [17, 29]]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(apart, "LEAST_TIMEOUT", 0.5)


@pytest.mark.parametrize(
    "converter",
    ["tvm", *(pytest.param(c, marks=pytest.mark.corpus) for c in ("tvm-fx", "onnx", "coreml"))],
)
def test_lazily_filled_caches_give_a_right_report(caches, converter):
    lowerings = "repaired" if converter == "tvm" else None
    report = explorer.explore(caches.Cached(), X, converter=converter, lowerings=lowerings)

    assert not [finding for finding in report.findings if finding.kind == "capture"]
    assert converter == "tvm-fx" or report.ok


def test_a_class_that_travels_again_loses_what_a_run_left_in_it(caches):
    parcel = Parcel.of(caches.Cached)
    parcel.open().table = X  # in a worker, as here, it is the same class each time

    assert not hasattr(parcel.open(), "table")


def test_each_attempt_to_capture_starts_afresh(caches):
    model = caches.Cached()
    model.branches = True
    report = explorer.explore(model, X, lowerings="repaired")

    assert [finding.kind for finding in report.findings] == ["capture"]
    assert "data-dependent" in report.findings[0].message
    assert report.report.nodes[-1].values.differing == 0


def test_the_tools_leave_the_caches_empty_too(caches):
    report = explorer.explore(caches.Cached(), X, lowerings="replay:stride-dropped")
    report.probe()
    explorer.to_relax(caches.Cached(), X)

    assert [finding.kind for finding in report.findings] == ["shape"]
    assert len(report.reduce().ops) == 1


@contextlib.contextmanager
def meanwhile(step):
    """Another thread repeats the step. Gives the list of its results."""
    results, done = [], threading.Event()

    def repeat():
        while not done.wait(0.001):
            results.append(step())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield results
    finally:
        done.set()
        thread.join()


def test_another_thread_keeps_its_draws_and_its_appends():
    log = []

    def seed():
        for seeding in torch.manual_seed, np.random.seed, random.seed:
            seeding(0)

    def draw():
        log.append(1)
        return torch.rand(1).item(), np.random.rand(), random.random()

    def program(x):
        log.append(0)
        return x[random.randrange(3)] + torch.rand(4)

    seed()
    with meanwhile(draw) as drawn:
        report = explorer.explore(program, X, lowerings="repaired")
    assert log == [1] * len(drawn)
    seed()
    assert drawn == [draw() for _ in drawn]
    assert "capture" not in [finding.kind for finding in report.findings]


def test_a_fork_waits_for_a_thread_in_native_code():
    """A plain fork hangs in OpenBLAS, and leaves its child the generator's lock."""
    square = np.ones((300, 300))

    with meanwhile(lambda: (torch.rand(200_000), square @ square)[1].sum()) as sums:
        while not sums:
            time.sleep(0.01)
        with apart.limited(threading.Event(), 20):
            sizes = [apart.apart(lambda: len(torch.rand(3))) for _ in range(15)]

    assert (sizes, set(sums)) == ([3] * 15, {300**3})


def test_a_twin_computes_on_as_many_threads():
    large, before = torch.ones(1 << 20), torch.get_num_threads()
    large.sum()  # starts the pool

    with apart.limited(threading.Event(), 20):
        assert apart.apart(lambda: float(large.sum())) == 1 << 20
    assert torch.get_num_threads() == before


def spins(x):
    while True:
        pass


def blocks_natively(x):
    mutex = ctypes.create_string_buffer(64)
    for _ in range(2):
        ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def twins():
    own = psutil.Process()
    with contextlib.suppress(psutil.Error):
        return [child for child in own.children() if child.cmdline() == own.cmdline()]


def assert_no_twin_is_left():
    assert not psutil.wait_procs(twins() or [], timeout=10)[1]


@pytest.mark.parametrize("program", [spins, blocks_natively])
def test_a_hang_obeys_the_timeout(program, impatient):
    with pytest.raises(explorer.ExplorerError, match=r"did not finish in 0\.5 s.*raise timeout"):
        explorer.explore(program, X, timeout=0.5)
    assert_no_twin_is_left()


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (functools.partial(ctypes.string_at, 0), r"crashed \(SIGSEGV\)"),
        (functools.partial(os._exit, 3), "exited with code 3"),
        (functools.partial(sys.exit, 4), r"called exit\(4\)"),
    ],
)
def test_a_crash_or_an_exit_is_an_error(ending, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.explore(lambda x: ending(), X)


def test_a_crash_on_fake_tensors_alone_is_a_failure_to_export():
    def program(x):
        if type(x) is not torch.Tensor:
            os.abort()
        return x[1]

    report = explorer.explore(program, X)

    assert "cannot export this program: it crashed (SIGABRT)" in report.findings[0].message
    assert report.report.nodes[-1].values.differing == 0


def test_an_interrupt_stops_it(request):
    # A shell has a job in the background ignore it.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    parent = os.getpid()

    def program(x):
        os.kill(parent, signal.SIGINT)
        spins(x)

    with pytest.raises(KeyboardInterrupt):
        explorer.explore(program, X)
    assert_no_twin_is_left()


def test_a_cancellation_stops_it(monkeypatch):
    task = Task()
    monkeypatch.setattr(sys.stdout, "write", lambda _: task.cancel())

    with pytest.raises(CancelledError):
        examine(prepare(lambda x: print() or spins(x), X, None, None), Recipe.of("tvm"), task)


def test_what_it_prints_is_shown_and_no_exit_handler_runs(capsys, tmp_path):
    def program(x):
        atexit.register((tmp_path / "exited").touch)
        print("rows:", len(x))
        return x[0]

    assert prepare(program, X, None, None).run()[0].tolist() == [0, 1, 2, 3]
    with ThreadPoolExecutor() as view:  # whose work goes on beside another cell
        view.submit(prepare(program, X, None, None).run).result()
    assert (capsys.readouterr().out, [*tmp_path.iterdir()]) == ("rows: 3\n", [])


def test_a_custom_op_keeps_its_counter():
    calls = []

    @torch.library.custom_op("apart_tests::counted", mutates_args=())
    def counted(x: torch.Tensor) -> torch.Tensor:
        calls.append(1)
        return x * 2

    counted.register_fake(torch.empty_like)

    report = explorer.explore(lambda x: counted(x)[0], X)

    assert [finding.kind for finding in report.findings] == ["convert"]
    assert report.report.nodes[-2].values.differing == 0  # on what the op gave
    assert calls == []


def test_weights_do_not_travel_and_shared_memory_is_not_written():
    model, shared = torch.nn.Embedding(5, 4, max_norm=0.1), torch.zeros(3).share_memory_()
    weight = model.weight.detach()
    assert apart.apart(lambda: weight[1:], known=[weight]).data_ptr() == weight[1:].data_ptr()

    before = model.share_memory().weight.clone()
    prepare(lambda i: model(i) + shared.add_(1)[0], torch.tensor([1]), None, None).run()

    assert torch.equal(model.weight, before)
    assert shared.tolist() == [0, 0, 0]


def test_without_a_fork_the_usual_state_is_put_back(monkeypatch, impatient):
    monkeypatch.setattr(system, "CAN_FORK", False)
    steps, draws = [], torch.get_rng_state()

    def program(x):
        steps.append(torch.rand(1))
        return x[len(steps)]

    assert not explorer.explore(program, X, lowerings="repaired").findings
    assert steps == []
    assert torch.equal(torch.get_rng_state(), draws)
    with pytest.raises(explorer.ExplorerError, match=r"did not finish in 0\.5 s"):
        explorer.explore(spins, X, timeout=0.5)
