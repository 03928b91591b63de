"""Holds the time, memory and output of `explore` on real models against their targets.

Every figure is a ratio within one run, or a size. Exits with 1 on a miss.
"""

import argparse
import functools
import json
import os
import platform
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from models import baselines, subjects
from models.meters import Cost, in_turns, peak_memory, timed

import explorer
from explorer.report import irx

FEW_LAYERS, MANY_LAYERS = 2, 26  # ten times the nodes, since the embeddings come only once


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    theirs: str
    result: str
    target: str
    is_met: bool


def explored(
    subject: subjects.Subject, converter: str = "tvm", **recipe: Any
) -> explorer.Exploration:
    exploration = explorer.explore(*subject, converter=converter, timeout=600, **recipe)
    if exploration.unchecked:
        raise SystemExit(f"Its time would mean nothing, with gaps in the check:\n{exploration}")
    return exploration


def time_row(measure: str, ours: Cost, theirs: Cost, most: float, clock: str) -> Row:
    def seconds(cost: Cost) -> str:
        return f"{cost.wall:.2f} s ({cost.cpu:.2f})"

    ratios = {"wall": ours.wall / theirs.wall, "cpu": ours.cpu / theirs.cpu}
    result = f"{ratios['wall']:.2f} ({ratios['cpu']:.2f})"
    return Row(measure, seconds(ours), seconds(theirs), result, f"{most:g}", ratios[clock] <= most)


def size_row(measure: str, ours: int, theirs: int, most: float) -> Row:
    sizes = (f"{size / 1e6:,.{2 if size < 1e8 else 0}f} MB" for size in (ours, theirs))
    ratio = ours / theirs
    return Row(measure, next(sizes), next(sizes), f"{ratio:.2f}", f"{most:g}", ratio <= most)


def against_tvm(name: str, rounds: int, clock: str) -> Iterator[Row]:
    """The worker keeps the builds of single ops, so a program's first time is measured apart."""
    baselines.plain_tvm(subjects.warm_up())
    explored(subjects.warm_up())
    subject = subjects.AGAINST_TVM[name]()
    first = timed(lambda: explored(subject))
    again, plain = in_turns(
        [lambda: explored(subject), lambda: baselines.plain_tvm(subject)], rounds
    )
    yield time_row(f"{name}, first time, against plain TVM", first, plain, 1.5, clock)
    yield time_row(f"{name}, again", again, plain, 1.5, clock)


def against_onnx(rounds: int, clock: str) -> Iterator[Row]:
    baselines.onnx_verification(subjects.warm_up())
    explored(subjects.warm_up(), "onnx")
    subject = subjects.encoder()
    sides = [lambda: explored(subject, "onnx"), lambda: baselines.onnx_verification(subject)]
    ours, theirs = in_turns(sides, rounds)
    yield time_row("encoder, against torch.onnx.verification", ours, theirs, 0.1, clock)


def own_conversion(rounds: int, clock: str) -> Iterator[Row]:
    options = {"dynamo": False, "opset_version": 17}
    subject = subjects.traceable_bert(6)
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/model.onnx"
        baselines.plain_onnx(subjects.warm_up(), file, **options)
        explored(subjects.warm_up(), "onnx", options=options)
        sides = [
            lambda: baselines.plain_onnx(subject, file, **options),
            lambda: explored(subject, "onnx", options=options),
            lambda: explored(subject, "onnx", artifact=file),
        ]
        plain, converting, of_file = in_turns(sides, rounds)
    yield time_row("6-layer BERT, dynamo=False, against plain ONNX", converting, plain, 1.5, clock)
    yield time_row("6-layer BERT, its file", of_file, plain, 1.5, clock)


def growth(rounds: int, clock: str) -> Iterator[Row]:
    large, small = map(subjects.narrow_bert, (MANY_LAYERS, FEW_LAYERS))
    reports = [explored(subject).report for subject in (large, small)]
    nodes = "{:,} nodes against {:,}".format(*(len(report.nodes) for report in reports))
    slow, fast = in_turns([lambda: explored(large), lambda: explored(small)], rounds)
    yield time_row(f"time, {nodes}", slow, fast, 12, clock)
    big, little = (len(irx.dumps(report).encode()) for report in reports)
    yield size_row(f"report, {nodes}", big, little, 12)


def on_bert(side: Callable[[subjects.Subject], object]) -> None:
    warnings.simplefilter("ignore")
    side(subjects.bert())


def memory(_rounds: int, _clock: str) -> Iterator[Row]:
    ours = peak_memory(functools.partial(on_bert, explored))
    theirs = peak_memory(functools.partial(on_bert, baselines.plain_tvm))
    yield size_row("bert, peak memory against plain TVM", ours, theirs, 2)


def output(_rounds: int, _clock: str) -> Iterator[Row]:
    bundle = explored(subjects.bert())._repr_mimebundle_()
    saved = json.dumps(bundle, indent=1, ensure_ascii=False)  # as a notebook file has it
    yield size_row("bert, saved output against 1 MB", len(saved.encode()), 1_000_000, 1)


# Memory comes first, while this process is small.
MEASURES: dict[str, Callable[[int, str], Iterator[Row]]] = {
    "memory": memory,
    **{name: functools.partial(against_tvm, name) for name in subjects.AGAINST_TVM},
    "onnx": against_onnx,
    "own": own_conversion,
    "growth": growth,
    "output": output,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=[*MEASURES])
    parser.add_argument("--rounds", type=int, default=3, help="turns of each side")
    parser.add_argument(
        "--clock", choices=["wall", "cpu"], default="wall", help="the one that decides a miss"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    warnings.simplefilter("ignore")  # the baselines' own

    print(
        f"Python {platform.python_version()}, torch {torch.__version__}, {platform.machine()}, "
        f"{os.cpu_count()} CPUs. CPU times are in parentheses.\n\n"
        "| Measure | Explorer | Against | Ratio | At most | |\n|---|--:|--:|--:|--:|---|"
    )
    misses = 0
    for name in options.only:
        for row in MEASURES[name](options.rounds, options.clock):
            cells = row.measure, row.ours, row.theirs, row.result, row.target
            print(f"| {' | '.join(cells)} | {'met' if row.is_met else 'missed'} |", flush=True)
            misses += not row.is_met
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
