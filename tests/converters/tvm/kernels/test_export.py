"""An exported run checks and times itself with TVM's runtime alone."""

import shutil

import numpy as np
import pytest
import torch
from tvm import relax

import explorer
from explorer.converters.tvm.kernels import nvrtc
from tests import planted
from tests.converters.tvm.kernels import faults
from tests.converters.tvm.kernels.elsewhere import check_export

pytestmark = pytest.mark.usefixtures("linker")


@pytest.fixture(scope="module")
def run(explored):
    return explored.run(target="cpu")


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "new" / "folder"
    run.export(str(folder))
    return folder


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "another place")


def export_and_check(run, folder):
    run.export(folder)
    return check_export(folder)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_checks_and_times(copy, inputs, expected):
    status, printed = check_export(copy)

    assert status == 0, printed
    assert "Matches PyTorch.\nOne call: " in printed
    assert np.array_equal(np.load(copy / "inputs/0.npy"), inputs[0])
    assert np.array_equal(np.load(copy / "expected/0.npy"), expected["index"])


def test_one_wrong_element_fails(copy):
    last = np.load(copy / "expected/3.npy")
    last[5, 38] = np.nextafter(last[5, 38], 0)
    np.save(copy / "expected/3.npy", last)
    status, printed = check_export(copy)

    assert status == 1
    assert "Result 3: 1 of 240 elements differ. At [5, 38]" in printed
    assert "Matches" not in printed


def test_a_wrong_shape_fails(copy):
    np.save(copy / "expected/1.npy", np.load(copy / "expected/1.npy")[None])
    status, printed = check_export(copy)

    assert (status, "its shape is (6,) where PyTorch gives (1, 6)" in printed) == (1, True)


def test_a_wrong_kernel_fails(explored, tmp_path):
    status, printed = export_and_check(
        explored.run("select_1", "cpu", lowerings=planted.SELECT), tmp_path
    )

    assert (status, "6 of 6 elements differ" in printed) == (1, True)


def test_equal_values_of_another_dtype_fail(flip, tmp_path):
    run = flip.run("flip", "cpu", lowerings=faults.WRONG_DTYPE)
    status, printed = export_and_check(run, tmp_path)

    assert (status, "float64 where PyTorch gives float32" in printed) == (1, True)


def test_a_graph_that_is_not_the_program_cannot_tell(tmp_path):
    run = explorer.explore(faults.unfaithful, torch.arange(4.0)).run(target="cpu")
    status, printed = export_and_check(run, tmp_path)

    assert (status, "Not compared: the captured graph" in printed) == (2, True)


def test_another_right_answer_passes(tmp_path):
    """topk may order ties as it likes, and calls a second library of TVM's runtime."""
    x = torch.tensor([[1.0, 3, 3, 3], [0, 0, 0, 0]])
    run = explorer.explore(lambda x: x.topk(2), x, check="shapes").run("topk", "cpu")
    status, printed = export_and_check(run, tmp_path)

    assert not torch.equal(run.outputs[1], x.topk(2).indices)
    assert (run.matches, status) == (True, 0), printed


def test_dynamic_sizes_and_dtypes_that_numpy_lacks(tmp_path):
    report = explorer.explore(
        lambda x, mask: (x[mask], mask[1:], x.float().exp(), x.shape[0]),
        (torch.rand(4, 3).bfloat16(), torch.tensor([True, False, True, True])),
        lowerings="repaired",
        dynamic_shapes=({0: torch.export.Dim("n", min=3)},) * 2,
        check="shapes",
    )

    for node in None, "index":
        status, printed = export_and_check(report.run(node, "cpu"), tmp_path / str(node))
        assert status == 0, printed


@pytest.mark.parametrize("name", ["check.py", "requirements.txt", "inputs/mine.npy"])
def test_nothing_is_overwritten(run, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)

    with pytest.raises(explorer.ExplorerError, match="already holds"):
        run.export(tmp_path)
    with pytest.raises(explorer.ExplorerError, match="it is not a folder"):
        run.export(tmp_path / name)
    assert contents(tmp_path) == before


def test_nothing_is_written_through_a_link(run, tmp_path):
    (tmp_path / "run.json").symlink_to(tmp_path / "elsewhere")

    with pytest.raises(explorer.ExplorerError, match=r"already holds run\.json"):
        run.export(tmp_path)
    assert not (tmp_path / "elsewhere").exists()


def test_other_files_stay(flip, exported, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    flip.run(target="cpu").export(tmp_path)

    assert (tmp_path / "notes.txt").read_text() == "mine"
    names = {path.name for path in exported.iterdir()}
    assert {path.name for path in tmp_path.iterdir()} == names | {"notes.txt"}


@pytest.mark.usefixtures("opencl")
def test_what_cannot_be_exported(explored, flip, run, tmp_path):
    unique = faults.lowering(lambda _, x: relax.op.unique(x))
    refusals = [
        (explored.run("select_1", "opencl"), "An opencl run cannot be exported"),
        (explored.run("index", "cpu", lowerings=planted.INDEX), "There is nothing to export"),
        (flip.run(target="cpu", lowerings=unique), "written in Python"),
    ]

    for refused, words in refusals:
        with pytest.raises(explorer.ExplorerError, match=words):
            refused.export(tmp_path / "export")
    with pytest.raises(explorer.ExplorerError, match="takes the path of a folder"):
        run.export(None)
    assert contents(tmp_path) == {}


@pytest.mark.usefixtures("no_nvidia_device")
def test_a_cuda_export_holds_the_cubin_and_needs_a_device(explored, tmp_path):
    run = explored.run("index", "cuda", arch="sm_90")
    status, printed = export_and_check(run, tmp_path)
    library = (tmp_path / "library.so").read_bytes()

    assert nvrtc.compile_source(run.source, "sm_90").cubin in library
    assert b"__global__" not in library  # TVM would look for a compiler
    assert {"libcudart.so.13", "libtvm_runtime_cuda.so"} < {
        path.name for path in (tmp_path / "runtime").iterdir()
    }
    assert (status, "Matches" in printed) == (2, False)
    assert "libcuda.so.1" in printed or "no cuda device" in printed
