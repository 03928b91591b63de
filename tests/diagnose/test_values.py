"""How values compare."""

import math

import pytest
import torch
from tvm import relax

import explorer
from explorer.diagnose.values import compare
from tests import planted

NAN, INF = math.nan, math.inf


def state(program, args, **options):
    return explorer.explore(program, args, **options).report.summary.state


def scaled_by(factor, name):
    def lower(node, importer):
        right = importer.create_convert_map()[name](node)
        return importer.block_builder.emit(right * relax.const(factor, "float32"))

    return {name: lower}


def test_a_finding_counts_and_places_the_wrong_elements():
    x = torch.arange(12.0).reshape(3, 4)
    values = explorer.explore(lambda x: x[:, -1], x, lowerings=planted.SELECT).findings[0].values

    assert (values.total, values.differing, values.rule) == (3, 3, "exactly")
    assert [(m.position, m.expected, m.actual) for m in values.first] == [
        ([0], "3.0", "out of bounds"),
        ([1], "7.0", "3.0"),
        ([2], "11.0", "7.0"),
    ]


def test_a_read_outside_the_buffer_is_never_right_by_luck():
    assert state(lambda x: x[:, -1], torch.zeros(3, 4), lowerings=planted.SELECT) == "findings"


def test_uniform_inputs_are_called_a_weak_check():
    report = explorer.explore(lambda x: x[:, 1], torch.zeros(3, 4)).report

    assert "All elements of x are equal" in report.notes[0]


@pytest.mark.parametrize(
    "x",
    [
        torch.tensor([[1, 2], [NAN, INF]]),
        torch.rand(2, 0, 3),
        torch.rand(3),
        torch.rand(3, 4).t(),
        torch.rand(2, 3).bfloat16(),
        torch.rand(2, 3).half(),
        torch.rand(2, 3) > 0.5,
        torch.tensor([0, 2**62 + 1]),
    ],
    ids=["nan", "empty", "0-d", "strided", "bfloat16", "float16", "bool", "int64"],
)
def test_unusual_tensors_agree(x):
    assert state(lambda x: x[1], x) == "ok"


@pytest.mark.parametrize(
    ("expected", "actual"), [(NAN, 0.0), (0.0, NAN), (INF, -INF), (INF, 1e38), (2**62, 2**62 + 1)]
)
def test_special_values_differ(expected, actual):
    assert compare(torch.tensor(expected), torch.tensor(actual), None).differing == 1


def test_the_window_lies_around_the_first_mismatch():
    expected = torch.arange(2 * 20 * 30).reshape(2, 20, 30)
    actual = expected.clone()
    actual[1, 19, 10] = -1

    window = compare(expected, actual, None, window=True).window

    assert window.origin == [1, 14, 6]
    assert (window.expected[5][4], window.actual[5][4], window.differs[5][4]) == (
        "1180",
        "-1",
        True,
    )


def test_data_movement_must_be_exact_and_arithmetic_close():
    x = torch.rand(50) + 1

    assert (
        state(lambda x: x.flip(0), x, lowerings=scaled_by(1 + 2e-7, "flip.default")) == "findings"
    )
    assert state(lambda x: x.exp(), x, lowerings=scaled_by(1 + 2e-7, "exp.default")) == "ok"
    assert state(lambda x: x.exp(), x, lowerings=scaled_by(1.001, "exp.default")) == "findings"


def test_tiny_results_are_not_lost_in_an_absolute_tolerance():
    lowerings = scaled_by(2, "mul.Tensor")

    assert state(lambda x: x * 1e-12, torch.rand(9) + 1, lowerings=lowerings) == "findings"


def test_an_attention_masks_huge_values_do_not_hide_a_fault():
    x = torch.tensor([-3e38, -3e38, -3e38, 1.0])
    lowerings = {"add.Tensor": lambda node, importer: importer.env[node.args[0]]}

    assert state(lambda x: x + 1, x, lowerings=lowerings) == "findings"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_sum_that_cancels_is_no_alarm(dtype):
    half = torch.randn(500, generator=torch.Generator().manual_seed(0)).to(dtype)

    assert explorer.explore(lambda x: x[:1000].sum(), torch.cat([half, -half, half])).ok


def write_rows(x, p, v):
    y = x.clone()
    y[p] = v
    return y * 2


def put_as(change):
    def lower(node, importer):
        x, (index,), values = importer.retrieve_args(node)
        return importer.block_builder.emit(change(x, index, values))

    return {"index_put.default": lower}


REPEATED = torch.rand(5), torch.tensor([1, 1, 3, 1]), torch.tensor([10.0, 20.0, 30.0, 40.0])


def test_any_writer_may_win_a_repeated_target():
    def first_wins(x, index, values):
        return relax.op.scatter_elements(x, relax.op.flip(index, 0), relax.op.flip(values, 0))

    report = explorer.explore(write_rows, REPEATED, lowerings=put_as(first_wins))

    assert report.ok
    assert list(report.ops.status) == ["ok"]
    assert report.unchecked == []
    assert "any of them may win" in report.report.notes[0]


def test_a_repeated_target_must_still_hold_one_of_the_values_written():
    def adds_up(x, index, values):
        cleared = relax.op.scatter_elements(x, index, relax.op.zeros_like(values))
        return relax.op.scatter_elements(cleared, index, values, reduction="add")

    (finding,) = explorer.explore(write_rows, REPEATED, lowerings=put_as(adds_up)).findings

    assert [(m.position, m.actual) for m in finding.values.first] == [([1], "70.0")]


def test_ties_may_come_in_any_order():
    assert explorer.explore(lambda x: x.topk(2).indices[0], torch.ones(2, 5)).ok


def test_random_ops_are_unchecked():
    report = explorer.explore(torch.nn.Dropout(0.5).train(), torch.rand(50))

    assert (report.ok, report.report.summary.state) == (False, "incomplete")
    assert "model.eval()" in report.unchecked[0].reason


def zeros_for(name):
    def lower(node, importer):
        result = node.meta["val"]
        dtype = str(result.dtype).removeprefix("torch.")
        return importer.block_builder.emit(relax.op.zeros(tuple(result.shape), dtype))

    return {name: lower}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_small_scores_beside_large_boxes_are_still_checked(dtype):
    def head(boxes, scores):
        return torch.cat([boxes * 640, (scores - 4).sigmoid()], -1)

    args = torch.rand(8, 4, dtype=dtype), torch.rand(8, 1, dtype=dtype)
    report = explorer.explore(head, args, lowerings=zeros_for("sigmoid.default"))

    assert [(finding.kind, finding.node) for finding in report.findings] == [("value", "sigmoid")]


def test_a_long_half_precision_sum_is_not_excused_whatever_it_gives():
    args = torch.randn(3, 4096).half(), torch.randn(4096, 3).half()

    assert state(torch.mm, args, lowerings=zeros_for("mm.default")) == "findings"


@pytest.mark.live_bug
def test_tvm_adds_in_bfloat16_and_stops_growing_at_256():
    assert state(lambda x: x.sum(1), torch.rand(2, 20000).bfloat16()) == "findings"


@pytest.mark.parametrize(("largest", "ok"), [(True, True), (False, False)])
def test_an_unsorted_topk_must_still_pick_the_right_elements(largest, ok):
    def lower(node, importer):
        x = importer.env[node.args[0]]
        return importer.block_builder.emit(relax.op.topk(x, 3, largest=largest, dtype="int64"))

    report = explorer.explore(
        lambda x: x.topk(3, sorted=False), torch.rand(2, 9), lowerings={"topk.default": lower}
    )

    assert report.ok == ok


def test_bfloat16_weights_reach_tvm():
    assert state(torch.nn.Embedding(9, 4).bfloat16(), torch.tensor([1, 2, 3])) == "ok"


@pytest.mark.live_bug
def test_an_empty_scatter_index_of_another_rank():
    args = torch.rand(3, 2), torch.zeros(0, dtype=torch.long), torch.rand(3, 2)

    assert state(lambda x, p, v: x.scatter(0, p, v), args) == "findings"


def test_values_under_dynamic_shapes_name_the_sizes_checked():
    shapes = ({0: torch.export.Dim("n")},)
    report = explorer.explore(lambda x: x[:, 1], torch.rand(6, 3), dynamic_shapes=shapes)

    assert "also match with n = 9; n = 1" in report.report.notes[0]


@pytest.mark.parametrize(
    ("program", "op", "x"),
    [
        (lambda x: x.softmax(-1), "_softmax.default", torch.rand(2, 4096).half()),
        (lambda x: x.prod(), "prod.default", torch.full((40,), 0.5)),
    ],
)
def test_a_result_far_smaller_than_its_inputs_is_still_checked(program, op, x):
    assert state(program, x, lowerings=zeros_for(op)) == "findings"


def test_a_negative_factor_does_not_cancel_the_rounding_of_a_sum():
    a, b = torch.randn(4, 512), torch.randn(512, 4)

    assert state(lambda c, a, b: torch.addmm(c, a, b, alpha=-1), (a @ b, a, b)) != "findings"
