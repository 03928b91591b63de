"""`converter="relay"` in a real TVM 0.19, against `from_pytorch` used plainly."""

import functools

import pytest
import torch

import explorer
from explorer import gallery
from tests.converters import plain, programs
from tests.sampling import batches

# Each finding's kind and node.
SAMPLE = {
    "int_negative": [],
    "slice_step": [],
    "put_slice": [],
    "two_results": [],
    "mask_2d_on_4d": [("convert", "index")],
    "places_of_maxima": [("convert", "max_1")],
    "put_rows_negative": [("crash", "index_put")],
    "put_through_view": [("value", "fill")],
    "write_seen_by_an_alias": [("value", "add")],
}


@pytest.fixture(scope="module")
def python(old_python):
    return old_python("relay-0.19")


@pytest.fixture(scope="module")
def report_on(python):
    @functools.cache
    def explore(name):
        return explorer.explore(*programs.build(name), converter="relay", python=python)

    return explore


@pytest.mark.parametrize("name", SAMPLE)
def test_the_findings_are_those_listed(name, report_on):
    report = report_on(name)

    assert [(f.kind, f.node) for f in report.findings] == SAMPLE[name]
    assert report.report.summary.state == ("findings" if SAMPLE[name] else "ok")


@pytest.mark.parametrize("names", batches([*gallery.names(), *programs.MORE]))
def test_verdicts_agree_with_plain_relay(names, report_on, python):
    states = {name: report_on(name).report.summary.state for name in names}

    truth = plain.outcomes("relay", names, python)

    assert states == {name: "ok" if truth[name] == "ok" else "findings" for name in names}


def test_a_2d_mask_is_blamed_on_the_indexing_op(report_on):
    report = report_on("mask_2d_on_4d")
    (finding,) = report.findings

    assert (finding.op, finding.source.expression) == ("aten.index.Tensor", "x[m]")
    assert "cannot squeeze axis" in finding.message
    assert "a mask of rank 2" in finding.cause.text
    assert report.report.versions["TVM"].startswith("0.19")


def test_steps_are_kept(python):
    x = torch.rand(1, 3, 8, 8)

    report = explorer.explore(
        lambda x: x[..., 0::2] + x[..., 1::2], x, converter="relay", python=python
    ).report

    assert report.summary.state == "ok"
    slices = [node for node in report.nodes if node.indexing]
    assert [node.source.expression for node in slices] == ["x[..., 0::2]", "x[..., 1::2]"]
    assert all("prim_func" in node.low_level_ir for node in slices)


def test_every_expression_has_its_own_type(python):
    args = torch.rand(5, 3), torch.tensor([1, 0])

    report = explorer.explore(
        lambda x, p: x[p], args, None, "relay", check="shapes", python=python
    ).report

    assert [(b.op, *(str(t.shape) for t in b.types)) for b in report.bindings[2:]] == [
        ("transpose", "(5, 3)"),
        ("tuple", "(5, 3)", "(2,)"),
        ("adv_index", "(2, 3)"),
        ("transpose", "(2, 3)"),
    ]
    assert "ty=(Tensor[(5, 3), float32], Tensor[(2), int64]) */" in report.ir_text


def test_a_refused_write_through_a_view_is_put_in_words(python):
    module, args = gallery.build("put_columns")

    (finding,) = explorer.explore(
        module, args, converter="relay", check="shapes", python=python
    ).findings

    assert "refuses this write through a view, as in `y[:, p] = …`" in finding.cause.text


def test_an_abort_costs_one_finding(report_on):
    (finding,) = report_on("put_rows_negative").findings

    assert "crashed (SIG" in finding.message


def test_a_lost_write_is_explained(report_on):
    for name in "put_through_view", "write_seen_by_an_alias":
        (finding,) = report_on(name).findings
        assert finding.cause.rule == "write-lost"


def test_each_binding_points_at_its_line(report_on):
    report = report_on("put_slice").report
    lines = report.ir_text.splitlines()
    calls = [b for b in report.bindings if b.op not in ("input", "weight", "tuple")]

    assert calls
    for binding in calls:
        assert f"{binding.op}(" in lines[binding.line - 1], binding


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_traced_module_is_handed_over_as_it_is(python):
    module, args = gallery.build("mask_2d_on_4d")
    traced = torch.jit.trace(module, args)

    report = explorer.explore(traced, args, converter="relay", python=python)

    assert [(f.node, f.file, f.line) for f in report.findings] == [
        ("index", "gallery/mask_2d_on_4d.py", 2)
    ]


def test_a_tvm_without_relay_says_what_to_do():
    with pytest.raises(explorer.ExplorerError, match=r"has no Relay\. .*pass python="):
        explorer.explore(*gallery.build("rows"), converter="relay")


def test_the_frontends_keywords_reach_it(python):
    def as_copy(inputs, types):
        return inputs[0]

    options = {"custom_convert_map": {"aten::flip": as_copy}}

    report = explorer.explore(
        lambda x: x.exp().flip(0), torch.rand(3), converter="relay", python=python, options=options
    )

    assert [(finding.kind, finding.node) for finding in report.findings] == [("value", "flip")]
