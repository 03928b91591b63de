import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from explorer.apps.cli import lab, main


def fetch(url):
    """The server prints its link just before it listens, so the first tries may be refused."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        with contextlib.suppress(urllib.error.URLError), opener.open(url, timeout=120) as reply:
            return json.load(reply)["content"]
        time.sleep(0.1)
    raise AssertionError(f"No answer from {url}")


def test_the_server_opens_on_the_tour(tmp_path):
    options = ["--no-browser", "--ip", "127.0.0.1", "--IdentityProvider.token=secret"]
    command = [sys.executable, "-m", "explorer", "lab", *options]
    env = {**os.environ, "JUPYTER_RUNTIME_DIR": str(tmp_path), "JUPYTER_CONFIG_DIR": str(tmp_path)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            links = (re.search(r"(http://127\.0\.0\.1:\d+)(\S*)", line) for line in server.stderr)
            address, page = next(filter(None, links)).groups()
            names = [entry["name"] for entry in fetch(f"{address}/api/contents?token=secret")]
        finally:
            server.terminate()
    assert page.startswith("/lab/tree/00_tour.ipynb")
    assert "00_tour.ipynb" in names


def test_a_file_opens_in_its_own_folder(tmp_path):
    (tmp_path / "my model.irx").touch()
    arguments = lab.lab_arguments([str(tmp_path / "my model.irx"), "--port", "9000"])
    assert arguments[:2] == [str(tmp_path), "--LabApp.default_url=/lab/tree/my%20model.irx"]
    assert arguments[-2:] == ["--port", "9000"]


def test_an_installed_tour_is_copied_once(tmp_path, monkeypatch):
    installed = tmp_path / "site-packages" / "notebooks"
    installed.mkdir(parents=True)
    (installed / lab.TOUR).write_text("as shipped")
    monkeypatch.setattr(lab, "PACKAGE", installed.parent)
    monkeypatch.chdir(tmp_path)
    copy = Path(lab.lab_arguments([])[0]) / lab.TOUR
    assert copy.read_text() == "as shipped"
    copy.write_text("edited")
    lab.lab_arguments([])
    assert (copy.read_text(), (installed / lab.TOUR).read_text()) == ("edited", "as shipped")


def test_the_course_comes_with_an_installed_tour(tmp_path, monkeypatch):
    shipped = shutil.copytree(lab.PACKAGE.parent / "notebooks", tmp_path / "package" / "notebooks")
    monkeypatch.setattr(lab, "PACKAGE", shipped.parent)
    monkeypatch.chdir(tmp_path)
    # As after an upgrade from a release that had only the tour.
    lab.COPIES.mkdir()
    (lab.COPIES / lab.TOUR).touch()
    copies = {path.name for path in Path(lab.lab_arguments([])[0]).iterdir()}
    assert copies == {path.name for path in shipped.glob("*.ipynb")}
    assert "05_writes.ipynb" in copies


def test_a_missing_path_is_named(tmp_path, capsys):
    assert main(["lab", str(tmp_path / "absent")]) == 2
    assert "absent" in capsys.readouterr().err
