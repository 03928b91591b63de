"""The cuda target where there is no device. `test_gpu.py` needs one."""

import re

import pytest

from explorer.converters.tvm.kernels import cuda, nvrtc
from tests.converters.tvm.kernels import faults

pytestmark = pytest.mark.usefixtures("no_nvidia_device")


def stage(run, name):
    return {stage.name: stage.text for stage in run.record.stages}[name]


@pytest.fixture(scope="module")
def compiled(explored, no_nvidia_device):
    return explored.run("index", "cuda", arch="sm_90")


def test_it_compiles_and_says_why_it_did_not_run(compiled):
    record = compiled.record

    assert (compiled.matches, compiled.outputs, compiled.device) == (None, [], "no cuda device")
    assert (record.target, record.outcome, record.speed) == ("cuda", "not run", None)
    assert re.match("Compiled, not run: .*NVIDIA driver", compiled.reason)


def test_it_shows_cuda_c_ptx_and_registers(compiled):
    names = {kernel.name for kernel in compiled.record.kernels}

    assert stage(compiled, "CUDA C") == compiled.source
    assert set(re.findall(r"__global__ .* (\w+)\(.*\{", compiled.source)) == names != set()
    assert set(re.findall(r"\.entry (\w+)", stage(compiled, "PTX"))) == names
    assert all(0 < kernel.registers <= 255 for kernel in compiled.record.kernels)


def test_each_architecture_gets_its_own_build(explored, compiled):
    default = explored.run("index", "cuda")

    assert (default.record.arch, compiled.record.arch) == ("sm_80", "sm_90")
    assert ".target sm_80" in stage(default, "PTX")
    assert ".target sm_90" in stage(compiled, "PTX")


@pytest.mark.usefixtures("opencl")
def test_the_launches_are_those_of_a_real_run(explored, compiled):
    """The gather's grid depends on how many rows the mask keeps."""
    ran = explored.run("index", "opencl")

    assert compiled.record.notes == []
    assert all(kernel.launches for kernel in compiled.record.kernels)
    assert [(kernel.name, kernel.launches) for kernel in compiled.record.kernels] == [
        (kernel.name, kernel.launches) for kernel in ran.record.kernels
    ]


def test_a_wrong_type_is_told_without_a_run(flip):
    run = flip.run("flip", "cuda", lowerings=faults.WRONG_DTYPE)

    assert run.matches is None
    assert "It would not match: TVM infers float64 where PyTorch gives float32" in run.reason


def test_the_maths_is_exact():
    source = 'extern "C" __global__ void k(float* x) { x[0] = x[1] / x[2]; x[3] = INFINITY; }'
    ptx = nvrtc.compile_source(source, "sm_80").ptx

    assert "div.rn.f32" in ptx
    assert "ftz" not in ptx


@pytest.mark.parametrize(
    ("arch", "device", "runs"),
    [
        ("sm_80", "sm_86", True),
        ("sm_86", "sm_80", False),
        ("sm_80", "sm_90", False),
        ("sm_100", "sm_103", True),
        ("sm_100", "sm_120", False),
    ],
)
def test_which_devices_run_a_cubin(arch, device, runs):
    assert cuda.can_run(arch, device) is runs
