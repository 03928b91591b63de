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
from explorer import gallery
from explorer.apps.cli import doctor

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
    other = script(
        tmp_path / "python",
        f'if [ "$1" = --version ]; then echo Python 3.10.13; else exec {sys.executable} "$@"; fi',
    )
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


def test_a_torch_that_is_too_old_to_convert_in(tmp_path):
    python, packages = environment(tmp_path, "torch")
    put(packages, "torch", "2.5.1")

    assert "has torch 2.5.1, and converter='tvm' needs torch 2.6 or newer" in error(python)


def with_source(root, package, *, without=(), then=""):
    """An interpreter with its own build of a package, which lacks some files or runs more code."""
    folder = root / "source"
    (folder / package).mkdir(parents=True)
    for path in (PACKAGES / package).iterdir():
        if not path.name.startswith(("__init__", "__pycache__", *without)):
            (folder / package / path.name).symlink_to(path)
    source = (PACKAGES / package / "__init__.py").read_text()
    (folder / package / "__init__.py").write_text(f"{source}\n{then}")
    return script(root / "python", f'PYTHONPATH={folder} exec {sys.executable} "$@"')


# As a later release might: the public call is as it was, and a keyword that the hooks use is gone.
WITHOUT_A_KEYWORD = """
import tvm.relax.frontend.torch as _frontend
_import = _frontend.from_exported_program
_frontend.from_exported_program = lambda program: _import(program)
"""


@pytest.mark.live_bug
@pytest.mark.corpus
def test_a_tvm_from_source_that_the_hooks_do_not_fit_is_examined_from_outside(tmp_path):
    python = with_source(tmp_path, "tvm", then=WITHOUT_A_KEYWORD)

    wrong = explorer.explore(*gallery.build("int_negative"), python=python)

    assert [(f.kind, f.source.expression) for f in wrong.findings] == [("value", "x[:, -1]")]
    assert re.search("hooks .* do not fit .* tvm built from source", wrong.report.notes[0])
    assert explorer.explore(*gallery.build("rows"), python=python).ok


# Only the public call, which the hooks do not make, refuses this op.
REFUSING_TANH = """
import tvm.relax.frontend.torch as _frontend
_import = _frontend.from_exported_program

def _refusing(program, **keywords):
    if not keywords and "tanh" in str(program.graph):
        raise ValueError("no tanh")
    return _import(program, **keywords)

_frontend.from_exported_program = _refusing
"""


@pytest.mark.corpus
def test_in_an_unfamiliar_tvm_that_the_hooks_fit_the_public_call_decides(tmp_path):
    python = with_source(tmp_path, "tvm", then=REFUSING_TANH)

    right = explorer.explore(lambda x: x[1:], torch.ones(3), python=python)
    (finding,) = explorer.explore(lambda x: x[1:].tanh(), torch.ones(3), python=python).findings

    assert (right.ok, right.report.runs_kernels) == (True, True)
    assert "no tanh" in finding.message


def flattening(x):
    return x.view(x.size(0), -1)


def test_the_pinned_core_ml_converts_a_traced_size():
    assert explorer.explore(flattening, torch.ones(2, 3, 4), converter="coreml").ok


def test_a_numpy_too_new_for_coremltools_is_an_error_only_where_it_matters(old_python):
    python = old_python("coremltools-9.0")

    with pytest.raises(explorer.ExplorerError, match=r"not in the program.*install 'numpy<2\.4'"):
        explorer.explore(flattening, torch.ones(2, 3, 4), converter="coreml", python=python)
    assert explorer.explore(lambda x: x[1:], torch.ones(3), converter="coreml", python=python).ok


@pytest.mark.parametrize("library", [None, pytest.param("no code", marks=pytest.mark.corpus)])
def test_coremltools_without_its_native_library(library, tmp_path, monkeypatch):
    python = with_source(tmp_path, "coremltools", without=["libmilstoragepython"])
    if library:
        (tmp_path / "source" / "coremltools" / "libmilstoragepython.so").write_text(library)

    assert re.search("not in the program.*native library", error(python, "coreml"))

    monkeypatch.syspath_prepend(tmp_path / "source")
    with pytest.raises(explorer.ExplorerError, match="lacks a working native library"):
        doctor._converter("coreml")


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


@pytest.mark.corpus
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
