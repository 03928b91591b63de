"""`python -m tests.planted_faults` plants every fault, and prints the figures of docs/checks.md."""

import argparse
import contextlib
import io
import sys

from tests.planted_faults import harness, subjects


def row(label, trials):
    altered = [trial for trial in trials if trial.kind != harness.UNALTERED]
    clean = [trial for trial in trials if trial.kind == harness.UNALTERED]
    found, placed = sum(t.is_found for t in altered), sum(t.is_on_its_op for t in altered)
    counts = len(altered), found, placed, len(clean), sum(t.state != "ok" for t in clean)
    print(f"| {label} | {' | '.join(map(str, counts))} |")
    return found == len(altered) and placed >= 0.95 * found and not counts[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--targets", nargs="+", default=[*harness.TARGETS], choices=harness.TARGETS)
    parser.add_argument("--programs", nargs="+", default=subjects.names(), metavar="NAME")
    given, trials = parser.parse_args(), []
    # The TorchScript exporter prints the graph of each program that it refuses.
    with (
        contextlib.closing(harness.Runtime()) as runtime,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        for target in given.targets:
            for name in given.programs:
                for trial in harness.trials(target, name, runtime, given.seed):
                    trials.append(trial)
                    mark = "pass" if trial.is_as_it_should_be else "MISS"
                    print(mark, trial, file=sys.stderr, flush=True)
    print("| | Alterations | Found | On the right op | Unaltered | Of those, not ok |")
    print("|---" * 6 + "|")
    for target in given.targets:
        row(target, [trial for trial in trials if trial.target == target])
    for kind in harness.KINDS:
        row(kind, [trial for trial in trials if trial.kind == kind])
    row("in models", [trial for trial in trials if subjects.is_model(trial.subject)])
    return not row("all", trials)


if __name__ == "__main__":
    sys.exit(main())
