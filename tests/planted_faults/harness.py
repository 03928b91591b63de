"""Alters one op of a converted file, and holds the explorer's verdict against a plain run.

A target is a converter with one way to make a file. It has:

    suffix                        of that file
    keywords                      for `explore`, besides `artifact`
    convert(subject, folder)      the conversion, made plainly. It may raise
    save(converted, path)
    alterations(converted, subject)   every `Alteration` that it can make
    run(path, calls)              the results of each call. It raises `UnloadableError` if the
                                  runtime refuses the file, and anything else if a call fails
"""

import multiprocessing
import pkgutil
import random
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

import torch

import explorer
from explorer.errors import first_line, without_warnings
from tests.planted_faults import subjects

TARGETS = {
    "onnx": "tests.planted_faults.in_onnx:DYNAMO",
    "onnx-torchscript": "tests.planted_faults.in_onnx:TORCHSCRIPT",
    "relax": "tests.planted_faults.in_relax:RELAX",
    "coreml": "tests.planted_faults.in_coreml:TRACED",
    "coreml-export": "tests.planted_faults.in_coreml:EXPORTED",
}
KINDS = "axis", "offset", "swapped operands", "dropped write", "fixed size"
UNALTERED = "unaltered"

_IN_A_PROGRAM, _IN_A_MODEL = 2, 6  # alterations that change a result
_TRIES = 4  # for each of those


class UnloadableError(Exception):
    pass


@dataclass(frozen=True)
class Alteration:
    kind: str
    value: str  # the name of the altered op's result, as the converter's listing has it
    words: str
    make: Callable[[], object]  # gives the altered conversion


@dataclass(frozen=True)
class Trial:
    target: str
    subject: str
    kind: str
    words: str
    op: str | None  # the torch node that the altered op stands for
    state: str
    findings: list  # the node and the message of each

    @property
    def is_found(self):
        return self.state == "findings"

    @property
    def is_on_its_op(self):
        return self.is_found and self.findings[0][0] == self.op

    @property
    def is_as_it_should_be(self):
        return self.state == "ok" if self.kind == UNALTERED else self.is_on_its_op


class Runtime:
    """Runs files in a process of its own, since an altered kernel may crash."""

    def __init__(self):
        self._pool = None

    def outcome(self, target, path, subject, more_calls=()):
        """Against eager PyTorch: "right", "wrong" or "unloadable"."""
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        calls = [*subject.calls, *more_calls]
        expected = [subject.expected(args) for args in calls]
        try:
            return self._pool.submit(_outcome, target, path, calls, expected).result()
        except BrokenProcessPool:
            self.close()
            return "wrong"

    def close(self):
        if self._pool:
            self._pool.shutdown()
        self._pool = None


def _outcome(target, path, calls, expected):
    try:
        actual = pkgutil.resolve_name(TARGETS[target]).run(path, calls)
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True)
    except UnloadableError:
        return "unloadable"
    except Exception:
        return "wrong"
    return "right"


def trials(target_name, name, runtime, seed=0):
    """The unaltered file's, then the altered ones'. None unless the plain conversion is right."""
    target, subject = pkgutil.resolve_name(TARGETS[target_name]), subjects.build(name)
    if subject is None or subject.hides_a_write():
        return
    with tempfile.TemporaryDirectory() as folder, without_warnings():
        path = str(Path(folder, f"unaltered{target.suffix}"))
        try:
            converted = target.convert(subject, Path(folder))
            target.save(converted, path)
        except Exception:
            return
        if runtime.outcome(target_name, path, subject, subject.with_other_hits()) != "right":
            return
        report, *verdict = _examine(target, subject, path)
        yield Trial(target_name, name, UNALTERED, "", None, *verdict)
        owners = {binding.name: binding.node for binding in report.bindings} if report else {}

        wanted = _IN_A_MODEL if subject.is_model else _IN_A_PROGRAM
        possible = target.alterations(converted, subject)
        if subject.axes:  # the other kinds are planted in the same program at fixed sizes
            possible = [each for each in possible if each.kind == "fixed size"]
        chance = random.Random(f"{seed} {target_name} {name}")
        for number, alteration in enumerate(_shuffled(possible, chance)[: wanted * _TRIES]):
            path = str(Path(folder, f"altered{number}{target.suffix}"))
            target.save(alteration.make(), path)
            if runtime.outcome(target_name, path, subject) == "wrong":
                _, *verdict = _examine(target, subject, path)
                op = owners.get(alteration.value)
                yield Trial(target_name, name, alteration.kind, alteration.words, op, *verdict)
                if not (wanted := wanted - 1):
                    return


def _shuffled(alterations, chance):
    """The kinds take turns, so that the commonest does not crowd out the others."""
    counts, alterations = defaultdict(int), [*alterations]
    chance.shuffle(alterations)

    def turn(alteration):
        counts[alteration.kind] += 1
        return counts[alteration.kind]

    return sorted(alterations, key=turn)


def _examine(target, subject, path):
    try:
        report = explorer.explore(
            subject.module,
            subject.args,
            dynamic_shapes=subject.dynamic_shapes,
            artifact=path,
            **target.keywords,
        ).report
    except explorer.ExplorerError as error:
        return None, "error", [(None, first_line(error))]
    return report, report.summary.state, [(f.node, f.message) for f in report.findings]
