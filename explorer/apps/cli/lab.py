"""`ir-explorer lab`: JupyterLab from this environment, on the tour or on a path."""

import argparse
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

from explorer.errors import ExplorerError

PACKAGE = Path(__file__).parents[2]
TOUR = "00_tour.ipynb"
COPIES = Path("ir-explorer-notebooks")


def run(options: argparse.Namespace) -> int:
    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(argv=lab_arguments(options.rest))  # type: ignore[no-untyped-call]
    return 0


def lab_arguments(given: list[str]) -> list[str]:
    if given and not given[0].startswith("-"):
        path, given = Path(given[0]).expanduser(), given[1:]
    else:
        path = _notebooks() / TOUR
    if not path.exists():
        raise ExplorerError(f"There is no file or folder {path}.")
    path = path.absolute()
    arguments = [str(path if path.is_dir() else path.parent)]
    if not path.is_dir():
        # As the default URL, the file also opens from the link that the server prints.
        arguments.append(f"--LabApp.default_url=/lab/tree/{quote(path.name)}")
    # Root is the usual user in a container. The server still wants its token, on localhost only.
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in given:
        arguments.append("--allow-root")
    return [*arguments, *given]


def _notebooks() -> Path:
    """A checkout's own notebooks, or copies of the installed ones that the user may edit."""
    installed = PACKAGE / "notebooks"
    if not installed.is_dir():
        return PACKAGE.parent / "notebooks"
    try:
        COPIES.mkdir(exist_ok=True)
        for notebook in installed.glob("*.ipynb"):
            if not (COPIES / notebook.name).exists():
                shutil.copyfile(notebook, COPIES / notebook.name)
    except OSError as error:
        raise ExplorerError(
            f"Cannot copy the tour to {COPIES.absolute()}: {error.strerror}. "
            "Run this in a folder that you can write to."
        ) from None
    print(f"The tour and the course are in {COPIES.absolute()}", file=sys.stderr)
    return COPIES
