"""Writes a run as a folder that checks and times itself with TVM's runtime alone."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from explorer.capture.graph import dtype_name
from explorer.converters.kernel_messages import ENTRY, Package
from explorer.converters.protocol import FILLER_BYTE, margin
from explorer.diagnose.values import as_array
from explorer.errors import ExplorerError
from explorer.report.run import RunRecord
from explorer.tools.running.subjects import Expected

_SCRIPT = Path(__file__).with_name("exported_check.py")
_NAMES = "check.py", "run.json", "requirements.txt", "library.so", "inputs", "expected", "runtime"


def check_folder(folder: Path) -> None:
    """Whatever is there already stays as it is."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise ExplorerError(f"Cannot export to {folder}: it is not a folder.")
    if taken := [name for name in _NAMES if os.path.lexists(folder / name)]:
        raise ExplorerError(
            f"Cannot export to {folder}: it already holds {', '.join(taken)}. "
            "Name another folder, or remove the earlier export."
        )


def write(
    folder: Path, title: str, record: RunRecord, package: Package, expected: list[Expected]
) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Gathered apart first, so that a full disk or an interrupt leaves no half of an export.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as staging:
            _fill(Path(staging), title, record, package, expected)
            check_folder(folder)
            for name in _NAMES:
                Path(staging, name).rename(folder / name)
    except OSError as error:
        raise ExplorerError(f"Cannot export to {folder}: {error.strerror}.") from None


def _fill(
    folder: Path, title: str, record: RunRecord, package: Package, expected: list[Expected]
) -> None:
    # The script cannot look inside a program, as the run did to tell rounding from a fault.
    rounding = None
    if record.outcome == "not compared":
        rounding = "rounding errors build up from op to op"

    def save(name: str, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        np.save(folder / f"{name}.npy", _array(value))
        return f"{name}.npy"

    def rule(number: int, result: Expected) -> dict[str, Any]:
        name, tolerance = f"expected/{number}", result.tolerance
        return {
            "position": result.position,
            "value": save(name, result.value),
            "rule": tolerance.rule if tolerance else "exactly",
            "relative": tolerance and tolerance.relative,
            "absolute": tolerance and save(f"{name}-slack", _float64(tolerance.absolute())),
            "facts": {key: save(f"{name}-{key}", fact) for key, fact in result.facts.items()},
            "is_number": result.is_number,
            "doubt": result.doubt or (rounding if tolerance else None),
        }

    for name in "inputs", "expected", "runtime":
        (folder / name).mkdir()
    for path in package.runtime:
        shutil.copyfile(path, folder / "runtime" / Path(path).name)
    inputs = [
        {
            "value": save(f"inputs/{number}", _as_stored(tensor)),
            "dtype": dtype_name(tensor.dtype),
            "margin": margin(tensor.nbytes),
        }
        for number, tensor in enumerate(package.arguments)
    ]
    # The script is copied as it is. All that a user wrote reaches it as data.
    manifest = {
        "title": title,
        "node": record.node,
        "lowerings": record.lowerings,
        "target": record.target,
        "arch": record.arch,
        "versions": package.versions,
        "runtime": [f"runtime/{Path(path).name}" for path in package.runtime],
        "entry": ENTRY,
        "filler": FILLER_BYTE,
        "inputs": inputs,
        "returned": package.returned,
        "fault": package.fault,
        "doubt": package.doubt,
        "expected": [rule(number, result) for number, result in enumerate(expected)],
    }
    (folder / "run.json").write_text(json.dumps(manifest, indent=2) + "\n")
    (folder / "library.so").write_bytes(package.library)
    version = package.versions["apache-tvm-ffi"]
    (folder / "requirements.txt").write_text(f"apache-tvm-ffi=={version}\nnumpy\n")
    shutil.copyfile(_SCRIPT, folder / "check.py")


def _float64(value: torch.Tensor | float) -> torch.Tensor:
    return torch.as_tensor(value, dtype=torch.float64)


def _array(tensor: torch.Tensor) -> Any:
    tensor = tensor.contiguous()
    return tensor.numpy() if tensor.dtype == torch.bool else as_array(tensor)


def _as_stored(tensor: torch.Tensor) -> torch.Tensor:
    """The same bytes, in a dtype that NumPy has."""
    if tensor.is_floating_point() and tensor.itemsize < 4 and tensor.dtype != torch.float16:
        return tensor.view(torch.uint16 if tensor.itemsize == 2 else torch.uint8)
    return tensor
