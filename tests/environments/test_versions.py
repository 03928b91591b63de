"""The explorer in environments with other versions of torch and of all its dependencies."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
import tomllib
import torch
from packaging.requirements import Requirement
from packaging.version import Version

import explorer
from explorer import gallery
from explorer.worker import interpreter

ROOT = Path(__file__).parents[2]
CONVERTERS = "tvm", "tvm-fx", "tvm-onnx", "onnx", "coreml", "coreml-export"
SAMPLE = "rows", "int_negative", "mask_1d", "put_slice_step"


def run(python, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([python, *arguments], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout.splitlines()


def verdicts(python, converters, names=()):
    lines = run(python, "-m", "tests.environments.verdicts", ",".join(converters), *names)
    return dict(json.loads(line[9:]) for line in lines if line.startswith("verdicts "))


def disagreements(found):
    return {name: verdict for name, verdict in found.items() if verdict["ok"] != verdict["plain"]}


def test_the_oldest_set_has_every_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    lines = (ROOT / "tests/environments/versions/torch-2.6.txt").read_text().splitlines()
    tested = dict(line.split("==") for line in lines if line[0] != "#") | {"torch": "2.6"}

    for wanted in map(Requirement, project["dependencies"] + extras["coreml"] + extras["onnx"]):
        (bound,) = wanted.specifier
        assert (bound.operator, Version(bound.version)) == (">=", Version(tested[wanted.name]))


def test_a_sample_of_every_converter_on_the_oldest_set(python_with):
    found = verdicts(python_with("2.6"), CONVERTERS, SAMPLE)

    assert {name: disagreements(found[name]) for name in CONVERTERS} == {n: {} for n in CONVERTERS}
    outside = {name for name in CONVERTERS if not found[name]["rows"]["hooks"]}
    assert outside == {"onnx", "tvm-onnx"}
    # Python 3.10 records no columns.
    assert found["tvm"]["int_negative"]["findings"][0][:3] == [
        *("value", "gallery/int_negative.py", "x[:, -1]")
    ]
    assert found["tvm-fx"]["put_slice_step"]["findings"][0][0::2] == ["convert", "y[:, 1::2] = …"]


@pytest.mark.corpus
def test_everyday_use_on_the_oldest_set(python_with):
    lines = run(python_with("2.6"), "-m", "tests.environments.everyday")

    assert lines[-1] == "done"


@pytest.mark.parametrize("release", ["2.6", "2.8", "2.13", "newest"])
def test_the_whole_gallery(release, python_with, capsys):
    found = verdicts(sys.executable if release == "2.13" else python_with(release), CONVERTERS)

    if release == "newest":
        assert "newer ones have no torch.jit.trace" in found.pop("coreml")
        # coremltools gets this op's dtype wrong, and the write that follows casts it back.
        masked = found["coreml-export"]["put_through_view"]
        assert (masked["plain"], [f[0] for f in masked["findings"]]) == (True, ["dtype"])
        masked["ok"] = True
    with capsys.disabled():
        for converter, each in found.items():
            right, hooked = (sum(v[key] for v in each.values()) for key in ("plain", "hooks"))
            print(f"\ntorch {release}, {converter}: {right} right, {hooked} through the hooks")
    outcomes = {converter: (len(each), disagreements(each)) for converter, each in found.items()}
    assert outcomes == dict.fromkeys(found, (len(gallery.names()), {}))


@pytest.fixture
def other_torch(python_with):
    python = python_with("2.8")
    if not interpreter.version(python).startswith(platform.python_version().rpartition(".")[0]):
        pytest.skip("A program travels only to the same Python, and that environment has 3.11.")
    return python


class ByRelease(torch.nn.Module):
    """TVM gets a negative index wrong, and only torch 2.8 is given one."""

    def forward(self, x):
        return x[:, -1] if torch.__version__.startswith("2.8") else x[:, 3]


def test_python_may_name_another_torch(other_torch):
    def explore(program, args, **options):
        return explorer.explore(program, args, python=other_torch, **options)

    x = torch.arange(12.0).view(3, 4)
    assert not explore(ByRelease(), x).ok  # so it was their torch that exported the program

    wrong = explore(*gallery.build("int_negative"))
    assert [(f.kind, f.source.expression) for f in wrong.findings] == [("value", "x[:, -1]")]
    assert wrong.report.versions["converter's torch"].startswith("2.8")
    assert any("examined from outside" in note for note in wrong.report.notes)

    rows = torch.export.Dim("n", max=50)
    right = explore(lambda x: x.double()[:, 1:] * 2, x, dynamic_shapes=({0: rows},))
    assert right.ok
    assert right.unchecked == []

    with pytest.raises(explorer.ExplorerError, match=r"must run there.*no attribute"):
        explore(lambda x: x + len(torch.nn.functional.scaled_mm.__name__), x)
    with pytest.raises(explorer.ExplorerError, match="Other lowerings than its own need them"):
        explore(lambda x: x[1:], x, lowerings="repaired")
