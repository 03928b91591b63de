"""Finds the interpreter that `python=` names, and asks it what it has without importing that."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from explorer.errors import ExplorerError
from explorer.worker import inventory

OLDEST = 3, 10
"""The code that runs in the worker keeps to this Python."""

_INSIDE_A_FOLDER = "bin/python", "bin/python3", "Scripts/python.exe", "python", "python.exe"
_OF_THIS_PYTHON = "PYTHONHOME", "PYTHONPLATLIBDIR", "PYTHONEXECUTABLE"
_LIBRARIES = "stdlib", "purelib", "platlib"
_ANSWER_SECONDS = 60
_USAGE = "python= takes the path of a Python interpreter, or of an environment's folder."


def locate(python: object) -> str | None:
    """An absolute path, if the name leads anywhere. Links stay: a venv's interpreter is one."""
    if python is None:
        return None
    name = os.fspath(python) if isinstance(python, os.PathLike) else python
    if not isinstance(name, str) or not name:
        raise ExplorerError(f"python must be the path of an interpreter, not {python!r}.")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for an unknown user
    if name == path.name and (on_path := shutil.which(name)):
        path = Path(on_path)
    inside = (path / each for each in _INSIDE_A_FOLDER if os.path.isfile(path / each))  # noqa: PTH113
    return str(next(inside, path).absolute())


def variables(python: str | None) -> dict[str, str]:
    """Its environment variables, without those that would lead it to this Python's packages."""
    if python in (None, sys.executable):
        return dict(os.environ)
    kept = {name: value for name, value in os.environ.items() if name not in _OF_THIS_PYTHON}
    if "PYTHONPATH" in kept:  # which is how a converter that was built from source is found
        ours = {Path(sysconfig.get_path(kind)).resolve() for kind in _LIBRARIES}
        entries = kept["PYTHONPATH"].split(os.pathsep)
        kept["PYTHONPATH"] = os.pathsep.join(e for e in entries if Path(e).resolve() not in ours)
    return kept


def installed(python: str | None, modules: Iterable[str]) -> dict[str, str]:
    """See `inventory.take`. Raises if `python` is no interpreter that a worker can run in."""
    if python is None:
        return inventory.take(modules)
    version(python)  # first, so that a program that is no Python is never given our files
    done = _ask(python, inventory.__file__, *modules)
    try:
        return dict(json.loads(done.stdout.splitlines()[-1]))
    except (IndexError, TypeError, ValueError):
        said = [line for line in done.stderr.splitlines() if "rror" in line]
        cause = said[-1].strip() if said else f"it exited with code {done.returncode}"
        raise ExplorerError(f"{python} cannot run a script ({cause}).") from None


def cannot_start(python: str, error: OSError | ValueError) -> ExplorerError:
    cause = getattr(error, "strerror", None) or error
    if os.path.isdir(python):  # noqa: PTH112 - Path's raises for a name that is too long
        cause = "it is a folder with no bin/python"
    return ExplorerError(f"Cannot start {python}: {cause}. {_USAGE}")


def version(python: str) -> str:
    """Raises if it is no Python, or one that is too old."""
    done = _ask(python, "--version")
    found = re.search(r"^Python ((\d+)\.(\d+)\S*)", f"{done.stdout}\n{done.stderr}", re.MULTILINE)
    if not found:
        said = (done.stdout + done.stderr).strip().partition("\n")[0][:200]
        answer = f"prints {said!r}" if said else "prints nothing"
        raise ExplorerError(f"{python} is not a Python interpreter: --version {answer}. {_USAGE}")
    if (int(found[2]), int(found[3])) < OLDEST:
        raise ExplorerError(
            f"{python} is Python {found[1]}, which is too old: a converter's environment needs "
            f"Python {OLDEST[0]}.{OLDEST[1]} or newer."
        )
    return found[1]


def _ask(python: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [python, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=variables(python),
            timeout=_ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ExplorerError(f"{python} did not answer in {_ANSWER_SECONDS} s. {_USAGE}") from None
    except (OSError, ValueError) as error:
        raise cannot_start(python, error) from None


def environment_name(python: str) -> str:
    """What to call the environment of an interpreter: "old" for old/bin/python."""
    path = Path(python)
    folders = [part.name for part in path.parents if part.name not in ("bin", "Scripts", ".venv")]
    return next(filter(None, folders), python) if path.name.startswith("python") else path.name
