"""Links this interpreter's torch, with all that it requires, into another environment.

Usage: python share_torch.py ENVIRONMENT
"""

import os
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def required_by(root: str) -> list[metadata.Distribution]:
    """A CUDA build reaches its libraries through the extras of other packages."""
    found: dict[tuple[str, str], metadata.Distribution] = {}
    pending = [(root, "")]
    while pending:
        name, extra = wanted = pending.pop()
        if wanted in found:
            continue
        try:
            found[wanted] = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            if name == root:
                raise
            continue  # torch does without it here, so it will there
        for requirement in map(Requirement, found[wanted].requires or ()):
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                pending += [(requirement.name, each) for each in ("", *requirement.extras)]
    return list(found.values())


def share_torch(environment: Path) -> None:
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment.absolute()}))
    for link in packages.iterdir():
        if link.is_symlink():
            link.unlink()  # it may be of an earlier torch
    for distribution in required_by("torch"):
        for name in {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}:
            if not os.path.lexists(packages / name):
                (packages / name).symlink_to(Path(str(distribution.locate_file(name))))


if __name__ == "__main__":
    share_torch(Path(sys.argv[1]))
