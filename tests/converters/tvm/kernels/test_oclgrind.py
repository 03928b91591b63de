"""The GPU schedules on oclgrind's simulated device, which reports races and stray accesses."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.converters.tvm.kernels.checked import KERNELS, PRELUDE

pytestmark = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs oclgrind on PATH")

SIMULATED = 'assert "Oclgrind" in target.device.name, target.device\n'

# Every write gets a thread of its own, although targets repeat.
RACE = """
import dataclasses
from explorer.converters.tvm.lowerings.repaired import updates

ordered = updates._scatter_nest
updates._scatter_nest = lambda result, where, *rest: ordered(
    result, dataclasses.replace(where, repeating=()), *rest
)
Converted("x.index_put((p,), v, accumulate=True)", builder=builder, x=x, p=p, v=v).run()
print("done")
"""


def complaints(script, folder, root):
    log = folder / "oclgrind.log"
    command = ["oclgrind", "--data-races", "--uniform-writes", "--check-api", "--log", log]
    environment = os.environ | {"PYOPENCL_NO_CACHE": "1"}
    arguments = [*command, sys.executable, "-c", PRELUDE + SIMULATED + script, "opencl"]
    assert subprocess.check_output(arguments, cwd=root, env=environment, text=True) == "done\n"
    return log.read_text()  # oclgrind's exit status is the program's


def test_gather_scatter_accumulate_and_scan_are_clean(tmp_path, pytestconfig):
    assert complaints(KERNELS, tmp_path, pytestconfig.rootpath) == ""


def test_a_scatter_that_races_is_reported(tmp_path, pytestconfig):
    assert "data race" in complaints(RACE, tmp_path, pytestconfig.rootpath)
