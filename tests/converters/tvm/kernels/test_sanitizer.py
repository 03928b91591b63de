"""The CUDA kernels under NVIDIA's compute-sanitizer.

Its racecheck sees only shared memory, which these kernels do not use. `test_oclgrind.py` looks for
races in global memory.
"""

import shutil
import subprocess
import sys

import pytest

from tests.converters.tvm.kernels.checked import KERNELS, PRELUDE

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer"),
]

# A pool rounds each size up to a page, which would hide a small overrun.
UNPOOLED = """
from explorer.converters.tvm.kernels import native

native.allocator_for = lambda device: "naive"
"""

STRAY_READ = """
from explorer.converters.tvm.lowerings.repaired import tables

tables.Entries.check = lambda *arguments, **options: None
Converted("x[p]", builder=builder, x=x, p=p).run(p=torch.full_like(p, len(x)))
"""


def sanitized(tool, script, root):
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
    arguments = [*command, sys.executable, "-c", PRELUDE + UNPOOLED + script, "cuda"]
    return subprocess.run(arguments, cwd=root, capture_output=True, text=True)


@pytest.mark.parametrize("tool", ["memcheck", "initcheck", "racecheck"])
def test_gather_scatter_accumulate_and_scan_are_clean(tool, pytestconfig):
    done = sanitized(tool, KERNELS, pytestconfig.rootpath)

    assert (done.returncode, "done\n" in done.stdout) == (0, True), done.stdout + done.stderr


def test_a_read_just_past_the_end_is_reported(pytestconfig):
    done = sanitized("memcheck", STRAY_READ, pytestconfig.rootpath)

    assert "Invalid __global__ read" in done.stdout, done.stdout + done.stderr
