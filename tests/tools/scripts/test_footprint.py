"""A script leaves the process as it found it, and cannot take it down."""

import os
import sys
from pathlib import Path

import pytest
import torch

import explorer
from explorer.apps.cli import main
from explorer.capture.internals import dynamo
from explorer.diagnose.task import Task
from explorer.tools.scripts import exploring, reading, running
from explorer.tools.scripts.handover import program_of
from explorer.worker.system import CAN_FORK

MODEL = """\
import os, sys, torch
class Model(torch.nn.Module):
    def forward(self, x):
        return {}
Model()(torch.ones(2, 3))
"""
SETTINGS = """\
import os, sys, torch
os.mkdir("elsewhere")
os.chdir("elsewhere")
open("scale.txt", "w").write("3")
os.environ["OFFSET"] = "4"
sys.path.insert(0, "nowhere")
torch.set_num_threads(7)
torch.set_default_dtype(torch.float64)
torch.set_default_device("cpu")
torch.set_grad_enabled(False)
torch.set_float32_matmul_precision("medium")
torch.set_printoptions(precision=1)
torch.use_deterministic_algorithms(True)
torch.backends.mkldnn.enabled = False
torch._dynamo.config.capture_scalar_outputs = True
torch.nn.functional.softsign = lambda x: x * 10
setattr(torch.Tensor, "doubled", lambda x: x * 2)
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def process():
    config = dynamo().config  # first, since loading it sets an environment variable
    return [
        *(Path.cwd(), dict(os.environ), [*sys.path], torch.get_num_threads()),
        *(torch.get_default_dtype(), torch.is_grad_enabled(), repr(torch.tensor(0.123))),
        *(torch.get_float32_matmul_precision(), torch.are_deterministic_algorithms_enabled()),
        *(torch.backends.mkldnn.enabled, config.capture_scalar_outputs),
        *(torch.nn.functional.softsign, hasattr(torch.Tensor, "doubled")),
        torch.overrides._get_current_function_mode_stack(),
    ]


def test_its_settings_and_patches_hold_for_its_model_alone():
    result = (
        "torch.nn.functional.softsign(x).doubled() * int(open('scale.txt').read())"
        " + int(os.environ['OFFSET'])"
    )
    script, before = reading.extract(SETTINGS + MODEL.format(result), "bug.py"), process()

    (found,) = running.Conversions(script, "bug.py", "bug.py")

    assert program_of(found.use).run()[0].tolist() == [[64] * 3] * 2
    assert process() == before


def test_its_own_export_leaves_no_fake_tensor_in_a_cache():
    text = """\
import functools, torch
from tvm.relax.frontend.torch import from_exported_program
MASK, TABLES = None, {}
@functools.lru_cache
def offsets(n):
    return torch.arange(n).float()
class Model(torch.nn.Module):
    def forward(self, x):
        global MASK
        if MASK is None:
            MASK = Model.scale = TABLES[3] = torch.full((3,), 2.0)
        return (x + offsets(3)) * MASK * Model.scale * TABLES[3]
from_exported_program(torch.export.export(Model(), (torch.ones(3),)))
"""
    (found,) = running.Conversions(reading.extract(text, "bug.py"), "bug.py", "bug.py")

    assert program_of(found.use).run()[0].tolist() == [8, 16, 24]


def test_out_is_written_where_it_was_asked_for(tmp_path):
    Path("bug.py").write_text(SETTINGS + MODEL.format("x.doubled()[0]"))

    assert main(["check", "bug.py", "--out", "report.irx"]) == 0
    assert explorer.load(tmp_path / "report.irx").ok


def test_the_rehearsal_writes_no_file_a_second_time(tmp_path):
    text = f"for name in 'near', {str(tmp_path / 'far')!r}: print(1, file=open(name, 'a'))\n"
    script = reading.extract(text + MODEL.format("x"), "bug.py")

    assert len([*running.Conversions(script, "bug.py", "bug.py")]) == 1
    assert [Path(name).read_text() for name in ("near", "far")] == ["1\n", "1\n"]


def test_a_script_that_raises_is_taken_back_too():
    script, before = reading.extract(SETTINGS + "1 / 0", "bug.py"), process()

    with pytest.raises(explorer.ExplorerError, match="ZeroDivisionError"):
        exploring.explore(script, "bug.py", "bug.py", Task())
    assert process() == before


@pytest.mark.skipif(not CAN_FORK, reason="Only Linux makes a twin.")
@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("os.abort()", r"bug\.py crashed \(SIGABRT\)"),
        ("os._exit(0)", r"bug\.py exited with code 0"),
        ("__import__('time').sleep(600)", r"bug\.py did not finish in 2 s"),
    ],
)
def test_a_crash_or_a_hang_is_an_error(result, words, monkeypatch):
    monkeypatch.setattr("explorer.capture.apart.LEAST_TIMEOUT", 0)
    script = reading.extract(MODEL.format(result), "bug.py")

    with pytest.raises(explorer.ExplorerError, match=words):
        exploring.explore(script, "bug.py", "bug.py", Task(), timeout=2 if "in 2" in words else 60)
