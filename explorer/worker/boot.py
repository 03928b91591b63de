"""The worker's entry point, run by path so that its interpreter need not have the explorer."""

import contextlib
import ctypes
import faulthandler
import importlib.util
import os
import signal
import sys
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def _tie_to_parent(parent: int) -> None:
    """Have Linux kill this process with its parent, and before it when memory runs out."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent and not Path(f"/proc/{parent}").exists():
        os._exit(0)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _import_explorer() -> None:
    """Import this one package, and none of its neighbours: they belong to another environment."""
    package = Path(__file__).parents[1]
    spec = importlib.util.spec_from_file_location("explorer", package / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["explorer"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def main() -> None:
    parent, implementation, *search_path = sys.argv[1:]
    if sys.platform == "linux":
        _tie_to_parent(int(parent))
    faulthandler.enable()
    # Keep the pipes to ourselves: whatever a library prints goes to the log.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:] = search_path or sys.path[1:]
    _import_explorer()
    importlib.import_module("explorer.worker.server").serve(implementation, requests, replies)


if __name__ == "__main__":
    main()
