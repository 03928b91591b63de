import json

import pytest

import explorer
from explorer.apps.cli import main
from explorer.worker import pool


@pytest.fixture
def doctor(capsys):
    def run():
        status = main(["doctor"])
        return status, [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return run


@pytest.fixture
def extension(tmp_path, monkeypatch):
    """Puts an extension of some version ahead of the installed one."""
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(tmp_path))

    def install(version):
        folder = tmp_path / "labextensions" / "ir-explorer"
        folder.mkdir(parents=True)
        build = {"_build": {"load": "static/remoteEntry.js", "extension": "./extension"}}
        package = {"name": "ir-explorer", "version": version, "jupyterlab": build}
        (folder / "package.json").write_text(json.dumps(package))

    return install


@pytest.mark.usefixtures("opencl")
def test_a_working_installation_passes(doctor, extension):
    extension(explorer.__version__)
    status, lines = doctor()
    assert status == 0
    assert "✓ tvm x[1:] + 1 converts to Relax, runs and matches PyTorch" in lines
    assert any(line.startswith("✓ apache-tvm 0.") for line in lines)
    targets = {line.split()[1]: line for line in lines[lines.index("Targets") + 1 :][:3]}
    assert all(line.startswith("✓") for line in targets.values())
    assert "(CPU) runs x[1:] + 1 and matches PyTorch" in targets["cpu"]
    assert "runs x[1:] + 1 and matches PyTorch" in targets["opencl"]
    assert sum("auto takes it" in line for line in targets.values()) == 1


@pytest.mark.corpus
def test_a_target_with_no_device_is_no_problem(doctor, extension, monkeypatch):
    extension(explorer.__version__)
    monkeypatch.setenv("PYOPENCL_CTX", "no such vendor")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    pool.stop_idle_workers()  # a worker reads its environment as it starts
    try:
        status, lines = doctor()
    finally:
        pool.stop_idle_workers()
    assert status == 0
    cpu, cuda, opencl = lines[lines.index("Targets") + 1 :][:3]
    assert cpu.endswith("auto takes it")
    assert cuda.startswith("✓ cuda compiles for sm_80, and cannot run: ")
    assert opencl.startswith("– opencl PYOPENCL_CTX=no such vendor names no device")


@pytest.mark.corpus
def test_an_extension_of_another_version_is_a_problem(doctor, extension):
    extension("0.0.1")
    status, lines = doctor()
    assert status == 1
    assert any(line.startswith("✗ extension") and "0.0.1" in line for line in lines)


def test_a_disabled_extension_is_a_problem(doctor, extension, tmp_path):
    extension(explorer.__version__)
    (tmp_path / "labconfig").mkdir()
    config = {"disabledExtensions": {"ir-explorer": True}}
    (tmp_path / "labconfig" / "page_config.json").write_text(json.dumps(config))
    assert "✗ extension disabled. Run: jupyter labextension enable ir-explorer" in doctor()[1]


def test_a_broken_converter_does_not_stop_the_rest(doctor, monkeypatch):
    def fail(*args, **kwargs):
        raise OSError("libtvm.so: cannot open shared object file")

    monkeypatch.setattr(explorer, "explore", fail)
    status, lines = doctor()
    assert status == 1
    assert "✗ tvm OSError: libtvm.so: cannot open shared object file" in lines
    assert any(line.startswith("✓ cpu") for line in lines)
