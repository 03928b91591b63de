"""The product as users get it: installed in a new environment, away from the checkout.

Each starts from the last commit, not from the working tree.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

ROOT = Path(__file__).parent.parent
MAIN_JOB = """
import json, torch, explorer
report = explorer.explore(lambda x: x[::2], torch.arange(12.0), lowerings="replay:stride-dropped")
report.save("report.html")
report.save("report.svg")
print(json.dumps([explorer.__file__, list(report.ops.kind), list(report._repr_mimebundle_())]))
"""


def run(*command, cwd, path=os.environ["PATH"]):
    env = {**os.environ, "PATH": str(path), "PYTHONPATH": "", "JUPYTER_PATH": ""}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    yield folder
    shutil.rmtree(folder)  # gigabytes, which pytest would keep for three runs


@pytest.fixture(scope="module")
def path_without_node(scratch):
    """A folder of links to the system's programs, except Node's."""
    folder = scratch / "programs"
    folder.mkdir()
    directories = [Path(name) for name in (*os.defpath.split(os.pathsep), "/usr/local/bin")]
    programs = {path.name: path for directory in directories for path in directory.glob("*")}
    for name, path in programs.items():
        if not name.startswith(("node", "npm", "npx", "corepack", "yarn", "jupyter")):
            (folder / name).symlink_to(path)
    return folder


@pytest.fixture(scope="module")
def scripts(scratch):
    run(sys.executable, "-m", "venv", "env", cwd=scratch)
    return scratch / "env" / "bin"


@pytest.fixture(scope="module")
def wheel(scratch):
    """Built from the source distribution, with Node on PATH."""
    run("git", "clone", ROOT, "clone", cwd=scratch)
    run(sys.executable, "-m", "build", "--outdir", "dist", "clone", cwd=scratch)
    return next(scratch.glob("dist/*.whl"))


def test_the_wheel_holds_the_view_its_notices_and_the_tour(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name.partition(".data/data/")[2] or name for name in archive.namelist()]
    assert {
        "explorer/render/static/view.js",
        "explorer/render/static/NOTICES.txt",
        "explorer/notebooks/00_tour.ipynb",
        "explorer/notebooks/02_basic_indexing.ipynb",
        "explorer/notebooks/05_writes.ipynb",
        "share/jupyter/labextensions/ir-explorer/package.json",
        "share/jupyter/labextensions/ir-explorer/NOTICES.txt",
    } <= set(names)
    assert not [name for name in names if "node_modules" in name or "/labextension/" in name]


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_it_does_the_main_job_without_node(route, request, scripts, path_without_node, tmp_path):
    def user(program, *arguments):
        return run(scripts / program, *arguments, cwd=tmp_path, path=path_without_node)

    source = request.getfixturevalue("wheel") if route == "wheel" else f"git+{ROOT.as_uri()}"
    user("pip", "uninstall", "--yes", "ir-explorer")
    user("pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", source)

    (tmp_path / "job.py").write_text(MAIN_JOB)
    module, kinds, mime_types = json.loads(user("python", "job.py").stdout)
    assert Path(module).is_relative_to(scripts.parent)
    assert kinds == ["shape"]
    assert "image/svg+xml" in mime_types
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "x[::2]" in page
    assert len(page) > 500_000  # the view and Graphviz are inside

    listing = user("jupyter-labextension", "list").stderr
    line = next(line for line in listing.splitlines() if "ir-explorer v" in line)
    assert "enabled" in line
    assert "OK" in line
    assert "All is well" in user("ir-explorer", "doctor").stdout


LIST_PACKAGES = """
import json
from importlib import metadata
names = {found.name for found in metadata.distributions()}
print(json.dumps({name.lower().replace("_", "-"): metadata.version(name) for name in names}))
"""


@pytest.mark.parametrize(("release", "pandas"), [("2.8", "2.2.3"), ("2.6", "2.2.0")])
def test_installing_changes_no_package_of_an_older_environment(
    release, pandas, wheel, python_with, tmp_path
):
    """pip sees that environment's packages, and would put any other version in front of them."""
    theirs = python_with(release)
    run(theirs, "-m", "venv", "env", cwd=tmp_path)
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    python = tmp_path / "env" / "bin" / "python"
    below, own = (run(each, "-c", where, cwd=tmp_path).stdout for each in (theirs, python))
    Path(own.strip(), "theirs.pth").write_text(below)

    def packages():
        return json.loads(run(python, "-c", LIST_PACKAGES, cwd=tmp_path).stdout)

    before = packages()
    run(python, "-m", "pip", "install", "--no-compile", f"{wheel}[coreml,onnx]", cwd=tmp_path)
    after = packages()

    assert (before["torch"][:3], before["numpy"][:4], before["pandas"]) == (release, "1.26", pandas)
    assert {name: after[name] for name in before} == before
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    (tmp_path / "example.py").write_text(f"{example}print(explorer.__file__, report)")
    shown = run(python, "example.py", cwd=tmp_path).stdout
    assert shown.startswith(str(tmp_path))
    assert "✗ 1 of " in shown
    assert "x[:, -1]" in shown
