"""Reads the arguments of `run` that say where to run. Importing this loads no TVM."""

import re
import shlex
import sys
from dataclasses import dataclass
from importlib import metadata

from explorer.errors import ExplorerError

TARGETS = "cuda", "opencl", "cpu"  # "auto" tries them in this order

_PACKAGES = {
    "cuda": "'cuda-bindings<14' 'nvidia-cuda-nvrtc==13.0.*' 'nvidia-cuda-runtime==13.0.*' "
    "'nvidia-cuda-cccl==13.0.*'",
    "opencl": "pyopencl",
}
_ADDRESS = re.compile(r"(?P<host>[^\s/:\[\]]+):(?P<port>[0-9]{1,5})")


@dataclass(frozen=True)
class Destination:
    target: str = "auto"
    arch: str | None = None
    remote: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.target, str) or self.target not in ("auto", *TARGETS):
            raise ExplorerError(
                f"Unknown target {self.target!r}. Choose from 'auto', 'cpu', 'cuda' and 'opencl'."
            )
        if self.arch is not None and self.target != "cuda":
            raise ExplorerError(f"arch= is for target='cuda', not for {self.target!r}.")
        if self.remote is not None:
            split_address(self.remote)
            if self.target == "opencl":
                raise ExplorerError(
                    "remote= works with 'cuda' and 'cpu': TVM's wheel has no OpenCL runtime."
                )


def split_address(remote: object) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(remote) if isinstance(remote, str) else None
    if found is None or not 0 < int(found["port"]) < 2**16:
        raise ExplorerError(f"remote must be 'host:port' of a TVM RPC server, not {remote!r}.")
    return found["host"], int(found["port"])


def missing_extra(extra: str, what: str) -> ExplorerError:
    if not any(metadata.distributions(name="ir-explorer")):
        # Under python=, installing the extra would replace the TVM that is being examined.
        pip = f"{shlex.quote(sys.executable)} -m pip install {_PACKAGES[extra]}"
        return ExplorerError(f"The {extra} target needs {what}. Run: {pip}")
    return ExplorerError(
        f'The {extra} target needs {what}. In a clone of IR Explorer, run: pip install ".[{extra}]"'
    )
