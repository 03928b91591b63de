"""Reproducers run where the explorer is not installed."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from explorer.tools.reproduce import trial


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """It has our packages, but does not read their .pth files, one of which is the explorer."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
    python = str(Path(folder, "bin", "python"))
    tried = subprocess.run([python, "-c", "import explorer"], cwd=folder, capture_output=True)
    assert b"No module named 'explorer'" in tried.stderr
    return python


@pytest.fixture
def endings(bare_python, monkeypatch):
    """How each script ended. The trial that every reproducer gets is moved to `bare_python`."""
    ending_of, seen = trial.ending_of, []

    def elsewhere(script, python, *limits):
        is_ours = python in (None, sys.executable)
        ending = ending_of(script, bare_python if is_ours else python, *limits)
        seen.append(ending and ending.text)
        return ending

    monkeypatch.setattr(trial, "ending_of", elsewhere)
    return seen
