"""A build is reused for the same IR, and never for another."""

import pytest
import torch
from tvm import relax

import explorer
from tests.converters.tvm.kernels import faults


def run(program, *args, target="cpu"):
    """Checked against PyTorch here too, to the bit."""
    done = explorer.explore(program, args, lowerings="repaired", check="shapes").run(None, target)
    assert done.matches is True, done.reason
    assert done.outputs[0].numpy().tobytes() == program(*args).numpy().tobytes()
    return done.record


def scaled_rows(x, p):
    return x[p] * 37


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_other_values_reuse_the_build(target):
    first = run(scaled_rows, torch.rand(5, 11), torch.tensor([0, 4]), target=target)
    second = run(scaled_rows, torch.rand(5, 11), torch.tensor([-2, 1]), target=target)

    assert (first.cached, second.cached) == (False, True)
    assert (second.stages, second.compile_time) == (first.stages, first.compile_time)
    assert second.kernels == first.kernels


def test_a_size_that_depends_on_data_reuses_the_build():
    x, masks = torch.rand(3, 29), torch.tensor([[True, False, True], [False, True, False]])

    assert [run(lambda x, mask: x[mask], x, mask).cached for mask in masks] == [False, True]


def test_a_constant_tensor_is_part_of_the_build(flip):
    """The IR's text leaves its elements out."""

    def taking(order):
        return faults.lowering(lambda _, x: relax.op.take(x, relax.const(order, "int64"), 0))

    assert flip.run("flip", "cpu", lowerings=taking([3, 2, 1, 0])).matches is True
    assert flip.run("flip", "cpu", lowerings=taking([3, 2, 0, 1])).matches is False


def test_another_shape_or_dtype_gets_its_own_build():
    p = torch.tensor([0, 4])
    operands = torch.rand(5, 13), torch.rand(6, 13), torch.rand(5, 13, dtype=torch.float64)

    assert not any(run(scaled_rows, x, p).cached for x in operands)


@pytest.mark.parametrize("factors", [(1e-12, 2e-12), (0.0, -0.0)])
def test_another_constant_gets_its_own_build(factors):
    x = torch.rand(17) + 1

    for factor in factors:
        assert not run(lambda x, factor=factor: x * factor, x).cached


def test_another_index_gets_its_own_build():
    x = torch.rand(19, 2)

    assert not run(lambda x: x[3], x).cached
    assert not run(lambda x: x[4], x).cached
    run(lambda x: x[[3, 5]], x)
    run(lambda x: x[[3, 6]], x)


def test_changed_weights_are_used():
    model, tokens = torch.nn.Embedding(23, 2).requires_grad_(False), torch.tensor([7])
    run(model, tokens)
    model.weight += 1
    run(model, tokens)
