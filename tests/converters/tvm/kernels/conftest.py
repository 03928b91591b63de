import contextlib

import pytest
import torch

import explorer
from explorer.worker import pool
from tests.converters.tvm.kernels import faults


def indexing(x, mask, p, q):
    written = x.clone()
    written[p, q] = x[0, :3]
    return x[mask], x[:, -1], x[:, ::2], written


@pytest.fixture(scope="session")
def inputs():
    x = torch.arange(6 * 40.0).reshape(6, 40) / 7
    mask = torch.tensor([True, False, True, True, False, False])
    return x, mask, torch.tensor([4, 1, 5]), torch.tensor([0, 39, 7])


@pytest.fixture(scope="session")
def expected(inputs):
    """PyTorch's result for each op of `explored`, in the order that the program returns them."""
    return dict(zip(("index", "select_1", "slice_2", "index_put"), indexing(*inputs), strict=True))


@pytest.fixture(scope="session")
def explored(inputs):
    return explorer.explore(indexing, inputs, lowerings="repaired", check="shapes")


@pytest.fixture(scope="session")
def flip():
    """One op, for the lowerings in `faults`."""
    return explorer.explore(faults.flipped, torch.arange(4.0), check="shapes")


@pytest.fixture(scope="session")
def worker_environment():
    """A worker reads its environment as it starts, so this gives new ones."""

    @contextlib.contextmanager
    def setting(**variables):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            pool.stop_idle_workers()
            try:
                yield
            finally:
                pool.stop_idle_workers()

    return setting


@pytest.fixture(scope="module")
def no_nvidia_device(has_nvidia_device, worker_environment):
    with (
        worker_environment(CUDA_VISIBLE_DEVICES="")
        if has_nvidia_device
        else contextlib.nullcontext()
    ):
        yield
