"""One stopwatch for TVM and for PyTorch, and one number of threads."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch
import tvm

from explorer.report.run import Timing
from explorer.worker import system

BUDGET = 0.3  # seconds of samples
FEWEST, MOST = 5, 200

# Seconds. A pool's threads may wake on one core, and are ten times slower until they are spread.
_WARM_UP = 0.2
_SHARE_ALL_CORES = -3  # ThreadGroup::kSpecifyThreadShareAllCore


def measure(
    call: Callable[[], object],
    synchronize: Callable[[], object] = lambda: None,
    tick: Callable[[], object] = lambda: None,
    warm_up: float = _WARM_UP,
) -> Timing:
    """Each sample allocates and frees its result. `tick` is called after each slow one."""

    def once() -> float:
        start = time.perf_counter()
        call()
        synchronize()
        seconds = time.perf_counter() - start
        if seconds > BUDGET:
            tick()
        return seconds

    synchronize()
    warm = time.perf_counter() + warm_up
    while once() and time.perf_counter() < warm:
        pass
    samples: list[float] = []
    while len(samples) < FEWEST or (len(samples) < MOST and sum(samples) < BUDGET):
        samples.append(once())
    return summarize(samples)


def summarize(samples: Sequence[float]) -> Timing:
    low, median, high = statistics.quantiles(samples, method="inclusive")
    return Timing(median, low, high, len(samples))


def use_threads(wanted: int) -> int:
    """Give TVM and PyTorch the same number of threads, and say how many that is.

    Left alone, TVM takes half of the logical cores. Its pool belongs to the calling thread and
    never grows, so call this before that thread runs a kernel.
    """
    cores = system.usable_cores()
    configure = tvm.get_global_func("runtime.config_threadpool")
    configure(_SHARE_ALL_CORES, min(wanted, len(cores)), [str(core) for core in cores])
    threads = int(tvm.runtime.num_threads())
    torch.set_num_threads(threads)
    return threads
