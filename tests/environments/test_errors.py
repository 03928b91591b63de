"""An environment that cannot serve gets an error that names the cause."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import torch

import explorer

PACKAGES = Path(sysconfig.get_path("purelib"))


def environment(folder, *without):
    """A real one, of links to all of this one's packages but those whose names start so."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for package in PACKAGES.iterdir():
        if not package.name.startswith(without):
            (packages / package.name).symlink_to(package)
    return folder / "bin" / "python", packages


def put(packages, name, version, code=""):
    """A release that cannot be installed beside ours, as far as the checks look at it."""
    (packages / name).mkdir()
    (packages / name / "__init__.py").write_text(code)
    record = packages / f"{name}-{version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def error(python, converter="tvm", **options):
    with pytest.raises(explorer.ExplorerError) as raised:
        explorer.explore(
            lambda x: x[1:], torch.ones(3), converter=converter, python=python, **options
        )
    return str(raised.value)


def test_a_converter_on_pythonpath_is_found_but_our_packages_are_not(tmp_path, monkeypatch):
    python, _ = environment(tmp_path / "env", "tvm", "apache_tvm", "onnx")
    (tmp_path / "source").mkdir()
    put(tmp_path / "source", "tvm", "0.99")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'source'}{os.pathsep}{PACKAGES}")

    assert "has no Relay" in error(python, "relay")
    assert "No module named 'onnx'" in error(python, "onnx")


def test_a_wrong_path(tmp_path):
    (tmp_path / "notes").touch()

    assert f"Cannot start {tmp_path}/python: No such file" in error(tmp_path / "python")
    assert f"Cannot start {tmp_path}: it is a folder with no bin/python" in error(tmp_path)
    assert "notes: Permission denied" in error(tmp_path / "notes")
    assert "python must be the path of an interpreter, not 3.11" in error(3.11)


def test_a_program_that_is_no_python(tmp_path):
    other = script(tmp_path / "node", "echo v24.1.0")

    assert f"{other} is not a Python interpreter: --version prints 'v24.1.0'" in error(other)


def test_a_python_that_is_too_old(tmp_path):
    old = script(tmp_path / "python", "echo Python 2.7.18 >&2")

    assert "is Python 2.7.18, which is too old: a converter's environment needs" in error(old)


def test_your_own_lowerings_need_the_same_python(tmp_path):
    other = script(tmp_path / "python", "echo Python 3.10.13")
    message = error(other, lowerings={"slice.Tensor": lambda node, importer: None})

    assert re.search("Your own lowerings cannot be sent .* which is Python 3.10.13", message)


def test_a_missing_converter_until_it_is_installed(tmp_path):
    python, packages = environment(tmp_path, "coremltools")

    message = error(python, "coreml")
    assert f"converter='coreml' needs coremltools, which {python} lacks" in message
    assert f"Run: {python} -m pip install coremltools" in message

    put(packages, "coremltools", "7.1")
    assert re.search("coremltools 7.1 .* NumPy 2.* install 'numpy<2'", error(python, "coreml"))


def test_a_missing_or_old_torch(tmp_path):
    python, packages = environment(tmp_path, "torch")
    assert re.search(r"needs torch, which .*\n.* -m pip install 'torch==2\.\d+\.\*'", error(python))

    put(packages, "torch", "1.13.1")
    assert "torch 1.13.1, and converter='coreml' needs torch 2.1 to" in error(python, "coreml")


def test_a_torch_without_torchscript(tmp_path):
    python, packages = environment(tmp_path, "torch")
    put(packages, "torch", "2.16.0")

    assert "converter='coreml' needs torch 2.1 to 2.15 there" in error(python, "coreml")


@pytest.mark.parametrize("version", ["2.5.1", "3.0.0"])
def test_an_fx_graph_needs_the_torch_that_made_it(tmp_path, version):
    python, packages = environment(tmp_path, "torch")
    put(packages, "torch", version)

    assert f"has torch {version}, and converter='tvm' needs torch 2." in error(python)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (
            "raise ImportError('libtorch.so: no such file')",
            "importing .*ImportError: libtorch.so: no such file",
        ),
        ("import os; os.abort()", r"it crashed \(SIGABRT\) while it loaded .*, in torch"),
    ],
    ids=["raises", "crashes"],
)
def test_a_package_that_does_not_load(tmp_path, code, cause):
    python, packages = environment(tmp_path, "torch")
    put(packages, "torch", torch.__version__, code)

    assert re.match(f"The converter cannot start in {python}: {cause}", error(python))


def test_relay_is_not_in_this_tvm():
    assert re.search(r"TVM 0\.27\S* in .* has no Relay.* pass python=", error(None, "relay"))


def test_relax_is_not_in_that_tvm(old_python):
    message = error(old_python("relay-0.19"))

    assert "is too old for converter='tvm', which needs 0.25 or newer. It has Relay" in message


WITHOUT_EXTRAS = """
import json, explorer
from explorer import gallery
from explorer.apps.cli import main

errors = {}
for name in "coreml", "coreml-export", "onnx", "tvm-onnx":
    try:
        explorer.explore(*gallery.build("int"), converter=name)
    except explorer.ExplorerError as error:
        errors[name] = str(error)
status = main(["doctor"])
cells = explorer.survey("int", ["tvm", "onnx"]).iloc[0].to_dict()
print(json.dumps([errors, status, cells]))
"""


def test_without_the_extras_each_gives_its_command_and_the_rest_works(tmp_path):
    python, _ = environment(tmp_path, "coremltools", "onnx", "pyopencl", "cuda")
    (tmp_path / "share").symlink_to(Path(sys.prefix, "share"))  # the JupyterLab extension

    done = subprocess.run([python, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    *doctor, last = (" ".join(line.split()) for line in done.stdout.splitlines())
    errors, status, cells = json.loads(last)
    for name in "coreml", "coreml-export":
        assert "Run: pip install coremltools\n" in errors[name]
        assert errors[name].endswith('pip install ".[coreml]"')
    for name in "onnx", "tvm-onnx":
        assert "onnx onnxscript onnxruntime\n" in errors[name]
    assert status == 0, doctor
    assert "Run: pip install coremltools" in doctor
    marks = {line.split()[1]: line[0] for line in doctor if line.startswith(("✓", "–"))}
    assert [marks[name] for name in ("tvm", "tvm-fx", "coreml", "onnx", "opencl")] == [*"✓✓–––"]
    assert cells == {"tvm": "ok", "onnx": "unavailable"}
