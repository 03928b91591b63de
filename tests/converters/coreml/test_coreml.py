"""What a report on Core ML holds: its MIL, its notes, and what it leaves unchecked."""

import re
import sys

import pytest
import torch
from torch.nn import functional

import explorer
from explorer import gallery
from tests.converters.coreml import coreml_programs as programs
from tests.converters.coreml.coreml_programs import numbers
from tests.converters.coreml.plain_coreml import plain_verdict

without_runtime = pytest.mark.skipif(sys.platform == "darwin", reason="macOS runs the model")


def explore(program, *args, converter="coreml", **options):
    return explorer.explore(program, args, converter=converter, **options).report


def has_note(report, words):
    return any(words in note for note in report.notes)


def add_by_label(p, labels, v):
    p[labels == 0] += v
    p[labels == 1] += 2 * v
    return p


def explore_add_by_label(**options):
    """apple/coremltools#2141"""
    args = torch.zeros(1, 3, 2), torch.tensor([[1, 0, 1]]), numbers(1, 2)
    return explorer.explore(add_by_label, args, converter="coreml", **options)


def test_a_mask_of_lower_rank_is_refused_by_7_1_and_not_by_9(old_python):
    old = explore_add_by_label(python=old_python("coremltools-7.1"))
    new = explore_add_by_label()
    assert [each.report.versions["coremltools"] for each in (old, new)] == ["7.1", "9.0"]
    assert [f.source.text for f in old.findings] == [
        "p[labels == 0] += v",
        "p[labels == 1] += 2 * v",
    ]
    for finding in old.findings:
        assert (finding.kind, finding.op) == ("convert", "aten.index_put_.default")
        assert "indices shape must equal to input shape" in finding.message
        assert "the data has shape (1, 3, 2) and the mask (1, 3)" in finding.message
        assert "mask of rank 2, with no index for the last axis" in finding.cause.text
    assert '= stand_in(name="index_put_stand_in")' in old.report.ir_text
    (fixed,) = new.findings  # by the trace, which has one hit of the first mask
    assert (fixed.kind, fixed.op, bool(fixed.shown_by)) == ("run", "aten.view.default", True)

    rows = [row for row in str(explorer.compare(old, new)).splitlines() if " index_put" in row]
    assert sum(bool(re.search(r"not converted .* \(1, 3, 2\)", row)) for row in rows) == 2


def test_7_1_passes_a_right_program_and_finds_a_lost_write(old_python):
    options = {"converter": "coreml", "python": old_python("coremltools-7.1")}
    right = explorer.explore(*gallery.build("slice_step"), **options)
    assert (right.findings, right.unchecked) == ([], [])
    (lost,) = explorer.explore(*programs.build("through_a_chunk")[:2], **options).findings
    assert "loses this write" in lost.message


def test_7_1_says_that_it_takes_no_exported_program(old_python):
    python = old_python("coremltools-7.1")
    with pytest.raises(explorer.ExplorerError, match=r"coremltools 7\.1 cannot .* 8\.0 or newer"):
        explore(torch.neg, numbers(2), converter="coreml-export", python=python)


@pytest.mark.parametrize("converter", ["coreml", "coreml-export"])
def test_each_mil_op_belongs_to_the_torch_op_that_made_it(converter):
    def program(x, p, q):
        paired = x[p, q]
        return paired.exp()

    index = torch.tensor([0, 2])
    report = explore(program, numbers(3, 4), index, index.flip(0), converter=converter)
    made = {
        node.source.expression: [b.op for b in report.bindings if b.node == node.name]
        for node in report.nodes
        if node.role == "op"
    }
    assert made.keys() == {"x[p, q]", "paired.exp()"}
    assert {"stack", "gather_nd"} <= set(made["x[p, q]"])
    assert made["paired.exp()"] == ["exp"]
    lines = report.ir_text.splitlines()
    for binding in report.bindings:
        assert f"{binding.name}: (" in lines[binding.line - 1]
    assert str(report.bindings[-1].types[0].shape) == "(2,)"


def test_a_traced_module_is_taken_as_it_is():
    module, args = gallery.build("put_columns")
    report = explore(torch.jit.trace(module, args), *args)
    (finding,) = report.findings
    assert has_note(report, "it made no MIL of slice_1, index_put.")
    assert (finding.op, finding.cause.title) == ("aten.index_put_.default", "Write lost")
    assert finding.source.text == "y[:, p] = v"


def test_a_trace_leaves_dynamic_sizes_unchecked():
    rows = ({0: torch.export.Dim("rows")},)
    report = explore(lambda x: x[:, 1], numbers(3, 2), dynamic_shapes=rows)
    assert [entry.what for entry in report.unchecked] == ["dynamic dimensions"]


def test_an_index_beside_a_mask_is_named_as_dropped():
    module, args = gallery.build("mask_and_tensor")
    (finding,) = explore(module, *args).findings
    assert (str(finding.expected), str(finding.actual)) == ("(2,)", "(?, 4)")
    assert finding.cause.title == "Indices beside a mask dropped"


def test_a_write_into_an_input_is_lost_when_traced_and_refused_when_exported():
    module, args = gallery.build("put_into_input")
    (lost,) = explore(module, *args).findings
    assert "The write into the input `x` is lost" in lost.message
    (finding,) = explore(module, *args, converter="coreml-export").findings
    assert finding.source.text == "x[:, 0] = 0"
    assert finding.cause.title == "Write into an input or a buffer"
    assert finding.message.endswith("input (immutable) and state (mutable).")
    assert "2. " in finding.detail.partition("You have 2 options")[2]
    assert not explore(programs.last_row_cleared, *args).findings


def test_a_result_that_is_no_tensor_is_named():
    (finding,) = explore(lambda x: (x + 1, None), numbers(2), converter="coreml-export").findings
    assert finding.cause.title == "A result is no tensor"


def test_the_fallback_for_a_refused_export_adds_no_finding():
    def program(x):
        return x + torch.arange(3) if x.sum() > -100 else x

    report = explore(program, numbers(3), converter="coreml-export")
    assert [finding.kind for finding in report.findings] == ["capture"]


@pytest.mark.parametrize(
    ("program", "x", "note"),
    [
        (lambda x: x[1:] + 1, torch.arange(3), "uses int32 where PyTorch uses int64"),
        (lambda x: x[1:] / 3, numbers(3).double(), "uses float32 where PyTorch uses float64"),
        (lambda x: x[1:] / 3, numbers(3).half(), "declared as float32"),
        (lambda x: x.masked_fill(x > 0, -torch.inf), torch.tensor([1.0, -1]), "read as infinity"),
    ],
)
def test_narrowing_is_a_note(program, x, note):
    report = explore(program, x)
    assert (report.findings, report.unchecked) == ([], [])
    assert has_note(report, note)
    assert has_note(report, "This model computes in float16")


def test_integers_beyond_int32_are_unchecked():
    report = explore(lambda x: x[1:] + 1, torch.tensor([1, 2**40, 3]))
    assert not report.findings
    assert "do not fit Core ML's int32" in report.unchecked[0].reason


@without_runtime
@pytest.mark.parametrize(
    ("program", "x"),
    [
        (lambda x: x[x > 0], numbers(2, 3)),
        (lambda x: x[x > 99], numbers(2, 3)),
        (lambda x: x.scatter_add(0, (x > 9).long(), x), numbers(3)),
        (lambda x: functional.softplus(x, 2), torch.full((1, 1, 1, 2), 80.0)),
        (lambda x: x.logsumexp(0), torch.full((2, 1), -torch.inf)),
        (torch.triu, torch.full((2, 2), torch.inf)),
    ],
)
def test_what_value_inference_lacks_or_gets_wrong_is_compared(program, x):
    report = explore(lambda x: program(x), x)
    assert (report.findings, report.unchecked) == ([], [])
    assert has_note(report, "MIL was evaluated")
    assert has_note(report, "Apple's runtime was not run")


@without_runtime
def test_a_result_that_mil_leaves_open_is_a_gap():
    (gap,) = explore(lambda x: x.argmax(), torch.ones(3)).unchecked
    assert "which of several equal elements" in gap.reason


def first_column_cleared(x):
    y = x.clone()
    y[..., 0] = 0
    return y


def columns_set(x, p, v):
    y = x.clone()
    y[:, p] = v
    return y


@pytest.mark.live_bug
def test_a_traced_write_after_an_ellipsis_lands_on_another_axis():
    args = (numbers(2, 3, 4),)
    assert plain_verdict("coreml", programs.Function(first_column_cleared), args) == "wrong-value"
    (finding,) = explore(first_column_cleared, *args).findings
    assert (finding.kind, finding.source.text) == ("value", "y[..., 0] = 0")


@pytest.mark.live_bug
def test_an_exported_write_into_the_last_column_selects_nothing():
    def outcomes(column):
        args = numbers(3, 4), torch.tensor([column]), numbers(3, 1)
        plain = plain_verdict("coreml-export", programs.Function(columns_set), args)
        return plain, explore(columns_set, *args, converter="coreml-export").findings

    assert outcomes(3) == ("ok", [])
    plain, (finding,) = outcomes(-1)
    assert plain == "cannot-run"
    assert (finding.kind, finding.source.text) == ("run", "y[:, p] = v")


def test_ops_that_no_result_needs_and_casts_of_constants_raise_no_alarm():
    class Pooled(torch.nn.Module):
        def forward(self, x):
            return x * 2, x[:, 0].tanh()

    class Rotary(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = Pooled()
            self.register_buffer("rates", 0.1 ** torch.arange(4.0))

        def forward(self, x):
            angles = torch.arange(7)[:, None].float() * self.rates.to("cpu", torch.float32)
            return self.inner(x)[0] * (angles.cos() * 1.0).to(x.dtype)

    for converter in "coreml", "coreml-export":
        report = explore(Rotary(), numbers(7, 4), converter=converter)
        assert (report.findings, report.unchecked) == ([], [])
