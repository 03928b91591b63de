"""A kernel that crashes or hangs costs only the worker."""

import threading

import psutil
import pytest
import torch

import explorer
from explorer.worker.pool import CancelledError
from tests.converters.tvm.kernels import faults


def workers():
    return {p for p in psutil.Process().children() if any("boot.py" in a for a in p.cmdline())}


def test_a_crash_is_a_finding(flip):
    run = flip.run("flip", "cpu", lowerings=faults.CRASHES)

    assert (run.matches, run.record.outcome, run.outputs) == (False, "crash", [])
    assert "crashed (SIGSEGV) while running this op for cpu" in run.reason
    assert run.source
    assert flip.run("flip", "cpu").matches is True


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_a_right_result_does_not_excuse_a_write_past_its_end(flip, target):
    run = flip.run("flip", target, lowerings=faults.overrunning(target))

    assert (run.matches, run.record.outcome) == (False, "run")
    assert "write outside a tensor" in run.reason


def test_a_worker_that_was_killed_is_no_finding(flip):
    victims = []

    def kill_once(step, *_):
        if step == "Timing the kernels" and not victims:
            victims.extend(workers())
            for worker in victims:
                worker.kill()
            psutil.wait_procs(victims)

    run = flip._live.run("flip", "cpu", progress=kill_once)

    assert victims
    assert run.matches is True
    assert run.record.speed
    assert "A first attempt ended" in run.record.notes[-1]


def test_a_hang_is_stopped():
    report = explorer.explore(faults.flipped, torch.arange(4.0), check="shapes", timeout=6)
    before = workers()
    run = report.run("flip", "cpu", lowerings=faults.HANGS)

    assert (run.matches, run.record.outcome, run.record.finding.kind) == (False, "hang", "run")
    assert "did not finish in 6 s" in run.reason
    assert before - workers()


@pytest.mark.usefixtures("opencl")
def test_cancel_ends_a_running_kernel(flip):
    live, last = flip._live, flip.run("flip", "opencl")
    before = workers()
    canceller = threading.Timer(1, live.cancel)

    def cancel_when_running(step, *_):
        if step.startswith("Running on"):
            canceller.start()

    with pytest.raises(CancelledError):
        live.run("flip", "opencl", lowerings=faults.HANGS_ON_GPU, progress=cancel_when_running)

    assert before - workers()
    assert flip.report.run is last.record
    live.cancel()  # with nothing in progress, it must not touch the next call
    assert flip.run("flip", "opencl").matches is True
