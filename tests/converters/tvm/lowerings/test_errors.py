"""A built module raises where PyTorch does, before it touches anything outside a tensor."""

import pytest
import torch

from tests.converters.tvm.lowerings.converted import Converted, in_pytorch

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

T = torch.tensor
X = torch.arange(12.0).reshape(3, 4)
FAR = 2**40  # reading or writing there would end the process


def assert_both_raise(built, kind, message, **changes):
    with pytest.raises((IndexError, RuntimeError)):
        in_pytorch(built.function, (built.example | changes).values())
    with pytest.raises(kind, match=message):
        built.run(**changes)
    built.check()  # and it still works


@pytest.mark.parametrize(
    ("body", "refused"),
    [
        ("x[p]", [3, -4]),
        ("x[:, p]", [4, -5]),
        ("x[p[1]]", [3, -4]),
        ("x.take(p)", [12, -13]),
        ("x.index_select(0, p)", [3, -1]),
        ("x.gather(1, p[None])", [4, -1]),
        ("torch.nn.functional.embedding(p, x)", [3, -1]),
        ("x[p] = 0; return x", [3, -4]),
        ("x[:, p] += 1; return x", [4, -5]),
        ("x.scatter(1, p[None], 0)", [4, -1]),
        ("x.scatter_add(1, p[None], x)", [4, -1]),
        ("x.index_add(0, p, x[:2])", [3, -1]),
        ("x.index_copy(0, p, x[:2])", [3, -1]),
        ("x.index_fill(0, p, 0)", [3, -4]),
    ],
)
def test_an_index_out_of_range(body, refused):
    built = Converted(body, x=X, p=T([0, 2]))

    for entry in [*refused, FAR, -FAR]:
        assert_both_raise(built, IndexError, "out of bounds", p=T([0, entry]))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x[m] = v; return x", "v cannot be broadcast"),
        ("x[m] += v; return x", "length is not 2"),
        ("x.masked_scatter(m[:, None], v)", "source has fewer elements"),
    ],
)
def test_a_value_that_does_not_fit_the_mask(body, message):
    built = Converted(body, x=X, m=T([True, False, True]), v=torch.ones(2, 4))

    assert_both_raise(built, RuntimeError, message, m=T([True, True, True]))


@pytest.mark.parametrize("body", ["x[m].max(0).values", "x[m].max()", "x[m].argmin(0)"])
def test_the_largest_of_nothing(body):
    built = Converted(body, x=X, m=T([True, False, True]))

    assert_both_raise(built, IndexError, "no element to reduce", m=T([False, False, False]))


def test_a_value_that_does_not_fit_an_empty_selection():
    built = Converted("x[:, 2:2][m] = v; return x", x=X, m=T([True, False, True]), v=X[:2, :0])

    assert_both_raise(built, RuntimeError, "cannot be broadcast", m=T([True, True, True]))


def test_a_mask_and_an_index_of_other_lengths():
    built = Converted("x[m, p]", x=X, m=T([True, False, True]), p=T([0, 3]))

    built.check(m=T([False, True, False]))
    assert_both_raise(built, IndexError, "broadcast together", m=T([True, True, True]))


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ("x[m][1]", IndexError, "index 1 is out of bounds"),
        ("y = x[m]; y[1] = 0; return y", IndexError, "index 1 is out of bounds"),
        ("x[m].topk(2, 0).values", RuntimeError, "k is larger"),
    ],
)
def test_a_fixed_position_beyond_a_length_that_depends_on_data(body, kind, message):
    built = Converted(body, x=X, m=T([True, False, True]))

    assert_both_raise(built, kind, message, m=T([False, True, False]))
