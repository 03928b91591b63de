"""Times the repaired kernels against PyTorch eager, and against a plain copy of as many bytes.

On the CPU each kernel must be at least as fast as PyTorch. Exits with 1 when one misses.
"""

import argparse
import platform
import statistics
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import tvm

import explorer
from explorer.converters.tvm.kernels import targets, timing
from explorer.converters.tvm.kernels.program import LocalProgram

WARM_UP = 0.5  # seconds in each turn, for one side's threads to spread and the other's to sleep


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable[..., torch.Tensor]
    inputs: tuple[torch.Tensor, ...]
    least_bytes: int  # that must be read and written


def masked_add(x: torch.Tensor, mask: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    y = x.clone()  # a Relax function leaves its inputs alone, so PyTorch must too
    y[mask] += v
    return y


def cases() -> list[Case]:
    torch.manual_seed(0)
    x, mask, v = torch.rand(1, 5033, 1, 3798), torch.rand(1, 5033) < 0.5, torch.rand(1, 3798)
    table, rows = torch.rand(50_000, 768), torch.randint(50_000, (4096,))
    sums, into, terms = (
        torch.rand(1024, 768),
        torch.randint(1024, (16_384,)),
        torch.rand(16_384, 768),
    )
    bins, which, weights = torch.rand(4096), torch.randint(4096, (2**22,)), torch.rand(2**22)
    return [
        Case("x[mask]", lambda x, m: x[m], (x, mask), 2 * x[mask].nbytes),
        Case("x[mask] += v", masked_add, (x, mask, v), 2 * x.nbytes),
        # Every cache line of x is read, though only half of each is kept.
        Case("x[..., ::2]", lambda x: x[..., ::2].contiguous(), (x,), x.nbytes * 3 // 2),
        Case("table[rows]", lambda x, p: x[p], (table, rows), 2 * table[rows].nbytes),
        Case(
            "accumulate rows",
            lambda x, p, v: x.index_put((p,), v, accumulate=True),
            (sums, into, terms),
            2 * sums.nbytes + terms.nbytes,
        ),
        Case(
            "accumulate scalars",
            lambda x, p, v: x.index_put((p,), v, accumulate=True),
            (bins, which, weights),
            2 * bins.nbytes + which.nbytes + weights.nbytes,
        ),
    ]


def medians(
    calls: Sequence[Callable[[], object]], synchronize: Callable[[], None], rounds: int
) -> list[float]:
    """In turns, so that a change in the machine's load falls on all."""
    turns = [
        [timing.measure(call, synchronize, warm_up=WARM_UP).median for call in calls]
        for _ in range(rounds)
    ]
    return [statistics.median(own) for own in zip(*turns, strict=True)]


def measure(case: Case, target: targets.Target, device: torch.device, rounds: int) -> list[float]:
    """Seconds for the kernels, for PyTorch and for the copy. Each call allocates its result."""
    program: Any = target.load(target.build(explorer.to_relax(case.function, case.inputs)))
    assert isinstance(program, LocalProgram)
    main, placed = program.start(None), program.upload(case.inputs, None)
    (result,) = program.download(main(*placed))
    torch.testing.assert_close(result, case.function(*case.inputs), rtol=1e-4, atol=1e-4)

    inputs = [tensor.to(device) for tensor in case.inputs]
    block = torch.ones(case.least_bytes // 8, device=device)

    def synchronize() -> None:
        if device.type == "cuda":
            program.synchronize()
            torch.cuda.synchronize()

    calls = [lambda: main(*placed), lambda: case.function(*inputs), block.clone]
    seconds = medians(calls, synchronize, rounds)
    program.close()
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="for both")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side gets")
    parser.add_argument("--only", default="", help="part of a case's name")
    options = parser.parse_args()
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    chosen = [case for case in cases() if options.only in case.name]
    if not chosen:
        parser.error(f"no case has {options.only!r} in its name")
    # torch trips over one of its own deprecations in every export.
    warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)

    threads = timing.use_threads(options.threads)
    try:
        target = targets.choose(options.target)
    except explorer.ExplorerError as error:
        parser.error(str(error))
    device = target.torch_device()
    if target.device is None or isinstance(device, str):
        parser.error(f"nothing can be timed: {device if target.device else 'there is no GPU'}")
    print(
        f"Python {platform.python_version()}, torch {torch.__version__}, TVM {tvm.__version__}, "
        f"{target.device}, {threads} threads\n"
    )
    print("| Case | Kernels (ms) | PyTorch (ms) | Copy (ms) | Speed-up | Of the copy's speed |")
    print("|---|--:|--:|--:|--:|--:|")
    misses = 0
    for case in chosen:
        ours, theirs, copy = measure(case, target, device, options.rounds)
        misses += ours > theirs
        times = " | ".join(f"{seconds * 1e3:.3g}" for seconds in (ours, theirs, copy))
        print(f"| `{case.name}` | {times} | {theirs / ours:.2f} | {copy / ours:.2f} |", flush=True)
    print(f"\n{misses} of {len(chosen)} are slower than PyTorch.")
    return 1 if misses and options.target == "cpu" else 0


if __name__ == "__main__":
    sys.exit(main())
