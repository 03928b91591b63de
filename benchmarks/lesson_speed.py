"""Times `explorer.explain` against exporting and decomposing the same expression.

A lesson follows each keystroke in the playground, so it must take under a tenth of that time.
Exits with 1 when an expression misses.
"""

import argparse
import ast
import os
import platform
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch

import explorer

TARGET = 0.1
LESSONS_PER_EXPORT = 5
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}

P, Q = [0, 3, 1], [4, 2, 2]
M = [[True, False, True, True], [False, False, True, False], [True, True, False, False]]
# A tuple is a shape, as in `explain`.
CASES: list[tuple[str, dict[str, Any]]] = [
    ("x[1]", {"x": (3, 4)}),
    ("x[:, 1:, None, ..., ::2]", {"x": (2, 3, 4, 5, 6)}),
    ("x[p]", {"x": (50_000, 768), "p": (8, 512)}),
    ("x[p[:, None], q]", {"x": (4, 5), "p": P, "q": Q}),
    ("x[:, p, :, q]", {"x": (2, 4, 6, 5), "p": P, "q": Q}),
    ("x[0, :, p]", {"x": (2, 3, 4), "p": P}),
    ("x[m]", {"x": (3, 4, 5), "m": M}),
    ("x[m]", {"x": (1, 5033, 1, 3798), "m": (1, 5033)}),
    ("x[:, 1::2] = v", {"x": (8, 12), "v": (8, 6)}),
    ("x[:, p, q] = v", {"x": (2, 4, 5), "p": P, "q": Q, "v": (2, 3)}),
    ("x[p] += v", {"x": (5, 3), "p": Q, "v": (3, 3)}),
    ("x[m] = 0", {"x": (3, 4, 5), "m": M}),
    ("x[m] = 0", {"x": (1, 5033, 1, 3798), "m": (1, 5033)}),
    ("x.gather(1, p)", {"x": (2, 5), "p": [P, Q]}),
    ("x.index_select(1, p)", {"x": (3, 5), "p": P}),
    ("x.take(p)", {"x": (3, 4), "p": P}),
    ("x.masked_select(m)", {"x": (3, 4), "m": M}),
    ("x.masked_fill(m, 0)", {"x": (3, 4), "m": M}),
    ("m.nonzero()", {"m": M}),
    ("x.scatter_add(1, p, v)", {"x": (2, 5), "p": [P, Q], "v": (2, 3)}),
    # The costliest lessons: writes that fill the largest picture, or have a large index to search.
    ("x[:, p] += v", {"x": (2, 12, 12), "p": list(range(12)), "v": (2, 12, 12)}),
    ("x[m] = 0", {"x": (64, 32, 32), "m": (64, 32, 32)}),
    ("x.scatter_add(1, p, v)", {"x": (128, 1000), "p": (128, 1000), "v": (128, 1000)}),
]


def module_for(expression: str, names: list[str]) -> torch.nn.Module:
    is_read = isinstance(ast.parse(expression).body[0], ast.Expr)
    body = f"return {expression}" if is_read else f"{expression}; return x"
    scope: dict[str, Any] = {}
    exec(f"def forward(self, {', '.join(names)}): {body}", scope)
    module: torch.nn.Module = type("Case", (torch.nn.Module,), {"forward": scope["forward"]})()
    return module


def tensor_for(name: str, given: Any) -> torch.Tensor:
    if isinstance(given, list):
        return torch.tensor(given)
    dtypes = {"m": torch.bool, "p": torch.int64}
    return torch.zeros(given, dtype=dtypes.get(name, torch.float32))


def measure(
    expression: str, operands: dict[str, Any], rounds: int, clock: Callable[[], float]
) -> tuple[float, float]:
    """Median seconds for a lesson and for an export. Making the tensors is not timed."""
    module = module_for(expression, list(operands))
    args = tuple(tensor_for(name, given) for name, given in operands.items())

    def lesson() -> None:
        if explorer.explain(expression, **operands).lesson.picture is None:
            raise SystemExit(f"{expression} gave no picture, so its time would mean nothing.")

    def export() -> None:
        torch.export.export(module, args).run_decompositions()

    def timed(work: Callable[[], None]) -> float:
        start = clock()
        work()
        return clock() - start

    lesson()
    export()
    lessons, exports = [], []
    # In turns, so that a change in the machine's load falls on both.
    for _ in range(rounds):
        exports.append(timed(export))
        lessons += [timed(lesson) for _ in range(LESSONS_PER_EXPORT)]
    return statistics.median(lessons), statistics.median(exports)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="exports of each expression")
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu suits a busy machine")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    # torch trips over one of its own deprecations in every export.
    warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)

    print(
        f"Python {platform.python_version()}, torch {torch.__version__}, {platform.machine()}, "
        f"{os.cpu_count()} CPUs, {options.clock} time\n"
    )
    print("| Expression | Source | Lesson (ms) | Export (ms) | Ratio |\n|---|---|--:|--:|--:|")
    ratios = []
    for expression, operands in CASES:
        lesson, export = measure(expression, operands, options.rounds, CLOCKS[options.clock])
        ratios.append(lesson / export)
        shape = tuple(tensor_for(*next(iter(operands.items()))).shape)
        figures = f"{lesson * 1e3:.2f} | {export * 1e3:.0f} | {ratios[-1]:.3f}"
        print(f"| `{expression}` | {shape} | {figures} |", flush=True)
    misses = sum(ratio >= TARGET for ratio in ratios)
    print(
        f"\nWorst ratio: {max(ratios):.3f}. {misses} of {len(ratios)} miss the target of {TARGET}."
    )
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
