"""Converter against converter, whose graphs of one program have little in common."""

import itertools

import pytest
import torch

import explorer
from explorer import gallery
from explorer.report import irx
from explorer.worker import pool
from tests import planted

X = torch.arange(12.0).reshape(3, 4)


def several(unused, x, p, *, scale):
    corner = x[1, -2]
    y = x.clone()
    y[1] = corner.new_ones(4) * scale
    return {"rows": x[p] + x[1:2], "corner": corner, "y": y}


def explored(program, *args, converter="tvm-fx", **options):
    return explorer.explore(program, args, converter=converter, **options)


@pytest.fixture(scope="module")
def sides():
    args, options = (X[0], X, torch.tensor([2, 0])), {"kwargs": {"scale": 2.0}}
    fx = explored(several, *args, **options)
    return fx, explored(several, *args, converter="tvm", lowerings="repaired", **options)


@pytest.mark.live_bug
def test_there_is_one_row_for_each_expression_however_many_ops_it_is(sides):
    comparison = explorer.compare(*sides)
    ops = comparison.ops.set_index("expression")

    assert ops.attrs == {"a": "tvm-fx", "b": "tvm+repaired"}
    assert list(ops.change[["x[1, -2]", "y[1] = …", "x[p]", "x[1:2]"]]) == [
        *["fixed"] * 2,
        *["same"] * 2,
    ]
    assert (ops.expected["x[1, -2]"], ops.actual_b["x[1, -2]"]) == ((), ())
    assert "unpaired" not in {*ops.status_a, *ops.status_b}


@pytest.mark.live_bug
def test_an_expression_is_fixed_only_if_each_of_its_ops_is_right_and_was_run():
    program = gallery.build("int_all_axes")
    fx = explorer.explore(*program, converter="tvm-fx")

    # Of its two selects, the first agrees.
    assert list(explorer.compare(fx, explorer.explore(*program)).ops.change) == ["still wrong"]
    unrun = explorer.explore(*program, lowerings="repaired", check="shapes")
    assert list(explorer.compare(fx, unrun).ops.change) == ["not known"]


@pytest.mark.live_bug
def test_a_side_that_ran_nothing_still_shows_that_a_refusal_is_gone():
    def headline(a, b):
        return explorer.compare(a, b)._changes.headline

    refused = explorer.explore(*gallery.build("pair"), converter="tvm-fx")
    unrun = explorer.explore(*gallery.build("pair"), check="shapes")

    assert headline(refused, unrun).endswith("(1 with the finding gone and values unchecked)")
    assert headline(unrun, refused) == "1 not known (1 with a new finding)"
    assert "In tvm it converts to a type that fits" in explorer.compare(refused, unrun).ops.note[0]
    # Wrong values may well be there too.
    wrong = explorer.explore(*gallery.build("rows_negative"), converter="tvm-fx")
    unrun = explorer.explore(*gallery.build("rows_negative"), check="shapes")
    assert headline(wrong, unrun) == "1 not known"


def test_a_file_cannot_call_an_expression_right_with_one_op_unchecked(sides):
    data = irx.to_json(explorer.compare(*sides)._changes)
    first = next(row["b"]["nodes"][0] for row in data["rows"] if row["b"]["nodes"])
    next(n for n in data["b"]["report"]["nodes"] if n["name"] == first)["status"] = "unchecked"

    with pytest.raises(explorer.ExplorerError, match=f"calls '{first}' right"):
        irx.from_json(data)


def two_reads(x):
    return x[:, -1], x[1:2]


def test_torchscript_knows_only_lines_and_still_gives_each_subscript_its_row():
    traced = explored(two_reads, X, converter="coreml")
    exported = explored(two_reads, X, converter="tvm", lowerings=planted.SELECT)

    ops = explorer.compare(traced, exported).ops

    assert list(ops.expression) == ["x[:, -1]", "x[1:2]"]
    assert list(ops.status_b) == ["finding", "ok"]
    assert list(ops.expected) == [(3,), (1, 4)]


def first_row(x):
    x = x.relu()
    return x[0]


def second_row(x):
    x = x.relu()
    return x[1]


@pytest.mark.parametrize(
    ("program", "x", "message"),
    [(second_row, X, r"only a has the line `return x\[0\]`"), (first_row, X[1:], "the input x")],
)
def test_another_program_is_still_refused(program, x, message):
    a = explored(first_row, X, converter="tvm", check="shapes")
    with pytest.raises(explorer.ExplorerError, match=f"different programs: {message}"):
        explorer.compare(a, explored(program, x, check="shapes"))


@pytest.mark.corpus
@pytest.mark.parametrize("name", gallery.names())
def test_any_two_converters_compare_and_lose_no_finding(name, monkeypatch):
    monkeypatch.setattr(pool, "MOST_IDLE", 8)  # or each case would start every worker anew
    survey = explorer.survey(name)
    reports = [survey.report(name, column) for column in survey.columns]

    for a, b in itertools.combinations(reports, 2):
        rows = explorer.compare(a, b)._changes.rows
        assert sum(len(row.a.findings) for row in rows) == len(a.findings)
        assert sum(len(row.b.findings) for row in rows) == len(b.findings)
        assert not any(row.note.startswith("The sides ran on different") for row in rows)


def column(x, k):
    return x[:, k]


def rows(x, p):
    return x[p]


@pytest.mark.parametrize(
    ("program", "wrong", "right"),
    [
        (column, -1, 1),
        # The entry that differs is past those that a lesson draws.
        (rows, torch.tensor([0] * 200 + [-1] + [0] * 200), torch.zeros(401, dtype=torch.long)),
    ],
)
def test_nothing_is_fixed_on_other_inputs(program, wrong, right):
    x = torch.rand(3, 4)
    faulty = explorer.explore(program, (x, wrong), lowerings=planted.INDEXING)

    def changes(index):
        other = explorer.explore(program, (x, index), converter="onnx")
        return set(explorer.compare(faulty, other).ops.dropna(subset="expected").change)

    assert "fixed" not in changes(right)
    assert "fixed" in changes(wrong)
