"""Runs a reproducer as its reader will, so that none is handed out that does not fail."""

import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from explorer.errors import ExplorerError
from explorer.worker import interpreter

_START_SECONDS = 120  # for its imports
_LINES_KEPT = 12
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_CAUSED = "The above exception was the direct cause of the following exception:"


def failure_of(script: str, python: str | None, timeout: float) -> str | None:
    """How it ends, or None if it passes."""
    variables = {"TOPHUB_LOCATION": "NONE"} | interpreter.variables(python)  # Relay would download
    with tempfile.TemporaryDirectory(prefix="ir-explorer-") as folder:
        file = Path(folder, "reproducer.py")
        file.write_text(script, encoding="utf-8")
        try:
            done = subprocess.run(
                [python or sys.executable, str(file)],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                env=variables,
                timeout=_START_SECONDS + timeout,
            )
        except subprocess.TimeoutExpired as late:
            return f"It was stopped after {late.timeout:g} s."
        except OSError as error:
            raise interpreter.cannot_start(python or sys.executable, error) from None
    if done.returncode < 0:
        return f"It is killed by {signal.Signals(-done.returncode).name}."
    if done.returncode == 0:
        return None
    ending = _last_error(done.stderr) or f"It exits with {done.returncode}."
    if ending.startswith(("ModuleNotFoundError", "ImportError", "SyntaxError")):
        raise ExplorerError(f"The reproducer does not start ({ending.splitlines()[0]}).")
    return ending


def _last_error(printed: str) -> str:
    """What follows the frames of the last traceback, or of its cause if it only wraps one."""
    chain = _COLOURS.sub("", printed).split(_CAUSED)[0]
    lines = chain.rpartition("Traceback (most recent call last):\n")[2].splitlines()
    first = next((n for n, line in enumerate(lines) if line and not line[0].isspace()), 0)
    return "\n".join(lines[first:][:_LINES_KEPT]).strip()
