"""Stands for another machine: an RPC server, or a Python that has only what an export asks for."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from explorer.converters.tvm.kernels import nvrtc

_SERVE = """
import sys, tvm.rpc
server = tvm.rpc.Server("127.0.0.1", 19090, 19290, silent=True, no_fork="--no-fork" in sys.argv)
print(server.port, flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def rpc_server(*options, **variables):
    cudart = nvrtc.installed_file("nvidia-cuda-runtime", "/libcudart.so.13")
    folders = filter(None, [str(cudart.parent), os.environ.get("LD_LIBRARY_PATH")])
    with subprocess.Popen(
        [sys.executable, "-c", _SERVE, *options],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(folders)} | variables,
        start_new_session=True,
    ) as server:
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def check_export(folder):
    """Runs its script with no site-packages and no PATH: no explorer, torch, tvm or compiler."""
    listed = [line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()]
    with tempfile.TemporaryDirectory() as site:
        for name in (*listed, "typing_extensions"):  # apache-tvm-ffi's one dependency
            package = metadata.distribution(name)
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                Path(site, top).symlink_to(package.locate_file(top))
        done = subprocess.run(
            [sys.executable, "-S", folder / "check.py"],
            env=os.environ | {"PYTHONPATH": site, "PATH": ""},
            cwd=site,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
    return done.returncode, done.stdout
