"""A cause is named when it predicts the converter's output, and only then."""

import pytest
import torch
from tvm import relax

import explorer
from explorer.converters.tvm.lowerings import replays
from tests import planted

op = relax.op


def cause_under(name, lower, program, *args):
    def lowering(node, importer):
        return importer.block_builder.normalize(lower(*importer.retrieve_args(node)))

    (finding,) = explorer.explore(program, args, lowerings={name: lowering}).findings
    return finding.cause


def distinct(*shape):
    return torch.randperm(torch.Size(shape).numel()).float().reshape(shape) + 1


def write(x, p, v):
    y = x.clone()
    y[p] = v
    return y


def accumulate(x, p, v):
    return x.index_put((p,), v, accumulate=True)


@pytest.mark.parametrize("other", [0, 1])
def test_a_step_on_another_axis(other):
    def misplace(x, axis, start, end, step):
        return op.strided_slice(x, [axis, other], [start, 0], [end, end], [1, step])

    cause = cause_under("slice.Tensor", misplace, lambda x: x[..., 1::2], distinct(4, 6, 8))

    assert cause.rule == "step-misplaced"
    assert cause.text.endswith(f"the step to axis {other}.")
    assert "So would" not in cause.evidence


def test_integer_axis_kept():
    def keep(x, axis, index):
        return op.strided_slice(x, [axis], [index], [index + 1])

    cause = cause_under("select.int", keep, lambda x: x[:, 1], distinct(3, 4))

    assert cause.rule == "integer-axis-kept"
    assert cause.text.startswith("In `x[:, 1]`, the integer `1` removes axis 1. Your lowering kept")


@pytest.mark.parametrize("rows", [2, 3], ids=["by shape", "by values"])
def test_broadcast_axes_moved_to_the_front(rows):
    def to_front(x, indices):
        return op.permute_dims(op.take(x, indices[1], axis=1))

    args = distinct(rows, 5), torch.tensor([4, 0, 2])

    assert cause_under("index.Tensor", to_front, lambda x, p: x[:, p], *args).rule == (
        "broadcast-axes-misplaced"
    )


@pytest.mark.parametrize(
    ("program", "lower", "rule"),
    [
        (write, lambda x, p, v: x, "write-lost"),
        (accumulate, lambda x, p, v, _: op.index_put(x, p, v), "overwrite-instead-of-accumulate"),
        (
            write,
            lambda x, p, v: op.scatter_elements(x, p[0], v, reduction="add"),
            "accumulate-instead-of-overwrite",
        ),
        (write, lambda x, p, v: op.index_put(x, p, v + v), "unknown"),
    ],
)
def test_writes(program, lower, rule):
    args = distinct(5), torch.tensor([1, 1, 3]), -distinct(3)

    assert cause_under("index_put.default", lower, program, *args).rule == rule


@pytest.mark.live_bug
def test_stock_tvm_does_not_broadcast_the_value():
    def program(x, p, q, v):
        return x.index_put((p[:, None], q), v)

    args = distinct(3, 4), torch.tensor([0, 2]), torch.tensor([1, 3, 0]), -distinct(3)

    assert explorer.explore(program, args).findings[0].cause.rule == "value-not-broadcast"


def test_a_negative_index_is_not_blamed_for_another_fault():
    def clamped(x, axis, index):
        return op.take(x, relax.const(index), axis, mode="clip")

    cause = cause_under("select.int", clamped, lambda x: x[:, -1], distinct(3, 4))

    assert cause.rule == "unknown"
    assert [read.position for read in cause.reads] == [[0, 0], [1, 0], [2, 0]]


def test_a_coincidence_in_the_example_names_no_cause():
    def other_positions(x, indices):
        return op.take(x, relax.const([1, 0, 2]), axis=0)

    # On these inputs, that gives x itself, as ignoring the index would.
    args = torch.tensor([5.0, 5.0, 7.0]), torch.tensor([2, 0, 1])

    assert cause_under("index.Tensor", other_positions, lambda x, p: x[p], *args).rule == "unknown"


def test_arithmetic_is_not_drawn_as_a_read():
    def doubled(x, axis, index):
        return op.take(x + x, relax.const(index), axis)

    cause = cause_under("select.int", doubled, lambda x: x[0], distinct(3, 4))

    assert (cause.rule, cause.reads) == ("unknown", [])


def test_a_wrong_read_shows_both_sets_of_source_cells():
    report = explorer.explore(
        lambda x: x[:, -1], torch.zeros(30, 40), lowerings=planted.SELECT
    ).report
    picture = report.lessons[report.nodes[1].lesson].picture
    first, second, *_ = report.findings[0].cause.reads

    assert (first.position, second.position) == (None, [0, 39])
    assert picture.source.cells[second.source] == "39"
    assert picture.source.cells[picture.links[1].source] == "79"


@pytest.mark.live_bug
def test_a_refusal_names_the_form_of_index():
    args = distinct(4, 3), torch.tensor([0, 2]), distinct(2, 3)
    cause = explorer.explore(write, args).findings[0].cause

    assert "a write through 1 index tensor, with no index for the last axis" in cause.text


@pytest.mark.live_bug
@pytest.mark.parametrize(
    ("program", "mask", "words"),
    [
        (lambda x, m: x[m], torch.ones(4, dtype=torch.bool), "read through a mask of rank 1, as"),
        (lambda x, m: x[0, m], torch.ones(3, dtype=torch.uint8), "a `uint8` mask of rank 1, as"),
        (
            lambda x, m: x.index_put((m,), x[0, 0]),
            torch.ones(4, 3, dtype=torch.bool),
            "write through a mask of rank 2, with no index for the last axis, as",
        ),
        (
            lambda x, m: x.index_put((m,), x[0, 0, 0]),
            torch.ones(4, 3, 2, dtype=torch.bool),
            "write through a mask of rank 3, as",
        ),
    ],
    ids=["read", "uint8", "write-of-rows", "write-of-elements"],
)
def test_a_refusal_says_what_sets_a_mask_apart(program, mask, words):
    report = explorer.explore(program, (distinct(4, 3, 2), mask), check="shapes")

    assert words in report.findings[0].cause.text


@pytest.mark.live_bug
@pytest.mark.parametrize(
    ("program", "words"),
    [
        (lambda x, p: x[..., p, p], "2 index tensors and `...`, as"),
        (lambda x, p: x[None, p, p], "2 index tensors and `None`, with no index for the last 2"),
    ],
    ids=["ellipsis", "new-axis"],
)
def test_a_refusal_counts_the_axes_that_each_term_covers(program, words):
    args = distinct(2, 3, 4, 5), torch.tensor([0, 1])
    (finding,) = explorer.explore(program, args, converter="tvm-fx", check="shapes").findings

    assert words in finding.cause.text


def test_shapes_alone_give_lessons_and_causes():
    args = distinct(2, 4, 5), torch.tensor([0, 3, 1])
    report = explorer.explore(
        lambda x, p: x[:, p, p + 1], args, check="shapes", lowerings=planted.INDEX
    ).report

    assert report.findings[0].cause.rule == "outer-product"
    assert [grid.made_up for grid in report.lessons[0].picture.indices] == [False, True]


def test_ops_that_are_alike_share_a_lesson():
    report = explorer.explore(lambda x: (x + 1)[0] + (x + 2)[0], distinct(3, 4)).report

    assert [node.lesson for node in report.nodes if node.indexing] == [0, 0]


@pytest.mark.parametrize(
    "lower",
    [
        lambda x, axis, index: op.take(x, relax.const(0), axis),
        lambda x, axis, index: op.zeros((3,), "float32"),
    ],
    ids=["first row", "zeros"],
)
def test_a_read_outside_the_buffer_is_claimed_only_when_seen(lower):
    assert cause_under("select.int", lower, lambda x: x[-1], distinct(5, 3)).rule == "unknown"


def test_causes_that_fit_equally_are_all_named():
    args = torch.ones(5), torch.tensor([0, 1, 1]), torch.ones(3)
    cause = cause_under(
        "index_put.default", lambda x, p, v, _: op.index_put(x, p, v), accumulate, *args
    )

    assert cause.rule == "write-lost"
    assert "overwrite instead of accumulate" in cause.evidence


def test_an_error_in_the_users_lowering_is_not_blamed_on_the_index():
    cause = cause_under("select.int", lambda *_: {}["typo"], lambda x: x[0], distinct(3))

    assert cause.rule == "unknown"


def test_causes_under_dynamic_and_data_dependent_sizes():
    report = explorer.explore(
        lambda x, m: (x[::2], x[m][:, ::2]),
        (distinct(6, 4), distinct(6) > 2),
        lowerings=replays.STRIDE_DROPPED | planted.INDEX,
        dynamic_shapes=({0: torch.export.Dim.AUTO}, {0: torch.export.Dim.AUTO}),
    )

    assert [f.cause.rule for f in report.findings] == ["step-ignored", "unknown", "step-ignored"]


def test_a_lesson_uses_the_names_on_the_users_line():
    def program(x, y):
        scores, keep = x * 2, y > 2
        return scores[:, keep], scores[1, -1]

    report = explorer.explore(program, (distinct(3, 4), distinct(4)), lowerings=planted.INDEXING)

    assert [lesson.expression for lesson in report.report.lessons] == [
        "scores[:, keep]",
        "scores[1]",
        "z[-1]",
    ]
    assert "where this op is `z[-1]` on a `(4,)` tensor" in report.findings[1].cause.text


def test_every_op_of_a_write_through_a_new_axis_has_a_lesson():
    def program(x, v):
        x[0, None] = v
        return x

    report = explorer.explore(program, (distinct(2, 3), distinct(1, 3))).report

    assert all(node.lesson is not None for node in report.nodes if node.indexing)
    assert "x[0][None] = v" in [lesson.expression for lesson in report.lessons]
