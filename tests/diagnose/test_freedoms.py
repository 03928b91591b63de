"""Results that may differ from PyTorch's: unwritten memory, ties and rounding. And their limits."""

import pytest
import torch
from tvm import relax

import explorer
from explorer.converters.onnx import plain as onnx_plain
from explorer.converters.tvm import plain as tvm_plain
from tests import planted

SEEDED = torch.Generator().manual_seed(0)
BOXES = torch.rand(3, 4, generator=SEEDED)


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def in_tvm(program, x, **options):
    return tvm_plain.run(tvm_plain.from_exported(Module(program), (x,), **options), (x,))[0]


def outcome(report):
    return report.state, [f.node for f in report.findings], report.unchecked


def lowered(name, change):
    """`change` takes TVM's own result, or makes another from the op's arguments."""

    def lower(node, importer):
        right = importer.create_convert_map()[name](node)
        return importer.block_builder.emit(change(right, *importer.retrieve_args(node)))

    return {name: lower}


def corners(x):
    y = torch.empty_like(x)
    y[:, :2] = x[:, :2] - x[:, 2:] / 2
    y[:, 2:] = x[:, :2] + x[:, 2:] / 2
    return y


def half_filled(x):
    y = x.new_empty(x.shape)
    y[:, :2] = x[:, 2:]
    return y * 2 + 1, y.sum(0), y > 0.5


def by_indices(x):
    y = torch.empty(4, 4)
    y[torch.tensor([3, 0, 1])] = x
    return y


ONNX = {"converter": "onnx"}
OF_FUNCTIONS = {"converter": explorer.Converter(onnx_plain.convert, onnx_plain.run)}
ROWS = ({0: torch.export.Dim("rows")},)
slow = pytest.mark.corpus


@pytest.mark.parametrize(
    ("program", "options"),
    [
        (corners, {}),
        (corners, ONNX),
        (half_filled, {}),
        pytest.param(half_filled, ONNX | {"dynamic_shapes": ROWS}, marks=slow),
        pytest.param(half_filled, ONNX, marks=slow),
        pytest.param(by_indices, ONNX, marks=slow),
        pytest.param(by_indices, {"lowerings": "repaired"}, marks=slow),
        pytest.param(half_filled, ONNX | {"options": {"dynamo": False}}, marks=slow),
        pytest.param(half_filled, OF_FUNCTIONS, marks=slow),
        pytest.param(corners, {"converter": "tvm-onnx"}, marks=slow),
        pytest.param(corners, {"converter": "coreml-export"}, marks=slow),
    ],
)
def test_elements_that_nothing_wrote_are_not_compared(program, options):
    assert outcome(explorer.explore(program, BOXES, **options)) == ("ok", [], [])


def test_plain_tvm_is_right_on_every_element_that_is_written():
    torch.testing.assert_close(in_tvm(corners, BOXES), corners(BOXES))
    torch.testing.assert_close(in_tvm(half_filled, BOXES)[:, :2], half_filled(BOXES)[0][:, :2])


def test_the_elements_that_were_written_are_compared():
    lowerings = lowered("slice_scatter.default", lambda right, *_: relax.op.negative(right))
    (finding,) = explorer.explore(half_filled, BOXES, lowerings=lowerings).findings

    assert (finding.node, finding.values.differing) == ("slice_scatter", 6)


@pytest.mark.parametrize("is_altered", [False, True])
def test_a_file_with_unwritten_elements(is_altered, tmp_path):
    def other(x):
        y = x.new_zeros(3, 4)
        y[:, :2] = x[:, 2:] * (-1 if is_altered else 1)
        return y * 2 + 1, y.sum(0), y > 0.5

    torch.onnx.export(Module(other), (BOXES,), path := str(tmp_path / "a.onnx"), dynamo=False)
    report = explorer.explore(half_filled, BOXES, artifact=path)

    assert (report.state, report.unchecked) == ("findings" if is_altered else "ok", [])


def total(x):
    return x.sum()


@pytest.mark.live_bug
def test_a_sum_that_stops_growing_is_wrong():
    x = torch.ones(2200).half()

    assert (in_tvm(total, x), total(x)) == (2048, 2200)
    assert outcome(explorer.explore(total, x))[:2] == ("findings", ["sum_1"])


def test_a_converter_that_is_nearer_to_float64_than_pytorch_is_right():
    def cancelled(x):
        return (x + 4096) - 4096

    def exactly(right, x, y):
        return x

    lowerings = lowered("add.Tensor", exactly) | lowered("sub.Tensor", exactly)
    fused = explorer.Converter(lambda module, args: module, in_float64)

    assert not torch.allclose(cancelled(BOXES), BOXES, 1e-4, 1e-5)
    assert outcome(explorer.explore(cancelled, BOXES, converter=fused)) == ("ok", [], [])
    assert explorer.explore(cancelled, BOXES, lowerings=lowerings).state == "findings"


def in_float64(module, args):
    results = module.double()(*(arg.double() for arg in args))
    return [result.float() for result in (results if isinstance(results, tuple) else [results])]


def test_an_error_like_pytorchs_own_is_right():
    def variance(x):
        return (x * x).mean(1) - x.mean(1) * x.mean(1)

    x = 100 + torch.randn(16, 64, generator=SEEDED)

    assert not torch.allclose(in_tvm(variance, x), variance(x), 2e-4)
    assert outcome(explorer.explore(variance, x)) == ("ok", [], [])


def scaled(name, factor):
    return lowered(name, lambda right, *_: right * relax.const(factor, "float32"))


def test_an_error_within_an_ops_tolerance_is_wrong_if_it_spoils_the_results():
    def program(x):
        return x.exp() - 1

    x, lowerings = BOXES / 100, scaled("exp.default", 1 + 5e-5)
    report = explorer.explore(program, x, lowerings=lowerings)

    assert not torch.allclose(in_tvm(program, x, custom_convert_map=lowerings), program(x), 1e-3)
    assert outcome(report)[:2] == ("findings", ["exp"])


def test_one_step_of_rounding_that_a_threshold_amplifies_is_right():
    def program(x):
        return (x * 2).floor()

    x, lowerings = torch.arange(1.0, 9), scaled("mul.Tensor", 1 - 1e-7)
    report = explorer.explore(program, x, lowerings=lowerings)

    assert not torch.equal(in_tvm(program, x, custom_convert_map=lowerings), program(x))
    assert outcome(report) == ("ok", [], [])


def best(x):
    return x.topk(3).indices * 2


@pytest.mark.parametrize("way", ["tvm", "file", pytest.param("onnx", marks=slow)])
def test_another_order_among_ties_is_right(way, tmp_path):
    x, options = torch.ones(2, 40), {"converter": way}
    if way == "file":
        torch.onnx.export(Module(best), (x,), path := str(tmp_path / "a.onnx"), dynamo=False)
        options = {"artifact": path}

    assert not torch.equal(in_tvm(best, x), best(x))
    assert outcome(explorer.explore(best, x, **options)) == ("ok", [], [])


def test_a_random_result_hides_no_other():
    def program(x):
        return torch.nn.functional.dropout(x, training=True), x[:, -1]

    assert explorer.explore(program, BOXES, lowerings="repaired").state == "incomplete"
    assert outcome(explorer.explore(program, BOXES, lowerings=planted.SELECT))[1] == ["select"]


def test_a_write_that_selects_nothing_is_not_lost(old_python):
    def program(x):
        y = x.clone()
        y[:, 2:-2] = 9
        return y

    def state(columns):
        x, python = torch.rand(3, columns), old_python("relay-0.19")
        return explorer.explore(program, x, converter="relay", python=python).state

    assert (state(4), state(5)) == ("ok", "findings")
