"""One converted model called again: with other values, at other sizes, and with its states."""

import copy

import coremltools as ct
import numpy as np
import pytest
import torch
from torch import nn

import explorer
from explorer import gallery
from explorer.capture.program import prepare
from explorer.capture.script.capture import capture
from explorer.converters import keywords
from explorer.converters.coreml import finished, plain
from explorer.converters.coreml.converter import ScriptConverter
from explorer.converters.coreml.package import Package
from explorer.converters.coreml.sizes import size_ranges
from explorer.converters.sizes import Size
from explorer.tools.scripts.stand_ins import StandIn
from tests.converters.coreml import plain_coreml
from tests.converters.coreml.coreml_programs import Function, numbers

pytestmark = pytest.mark.filterwarnings("ignore")

IOS_18 = {"minimum_deployment_target": ct.target.iOS18}
STEPS = [torch.tensor([1.0, 2, 3]), torch.tensor([0.5, 0, -1]), torch.tensor([4.0, 4, 8])]


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        before = self.total * 2
        self.total.add_(x)
        return before + self.total


def with_state():
    return IOS_18 | {"states": [ct.StateType(ct.TensorType(shape=(3,)), name="total")]}


def opened(module, x, **options):
    captured = capture(prepare(module, (x,), None, None), lambda *_: None)
    converter = ScriptConverter(lambda _: None)
    converter._options = options
    converter.open(captured.given, None)
    return converter, captured.given.inputs[0].name


def test_states_go_on_from_call_to_call_and_start_anew_with_the_program():
    eager = Total()
    converter, name = opened(Total(), STEPS[0], **with_state())
    first, *others = ({name: x} for x in STEPS)

    results = [converter.run_program(first, None), *map(converter.run_again, others)]

    torch.testing.assert_close([each[0] for each in results], [*map(eager, STEPS)])
    torch.testing.assert_close(converter.run_program(first, None)[0], results[0][0])


@pytest.mark.parametrize(
    ("shape", "declared"),
    [
        (lambda: (ct.RangeDim(2, 8), 4), "(2..8, 4)"),
        (lambda: ct.EnumeratedShapes([(3, 4), (7, 4)]), "(3, 4) or (7, 4)"),
    ],
)
def test_a_trace_runs_at_the_sizes_that_it_declares_and_at_no_others(shape, declared):
    module = Function(lambda x: x[1:].reshape(x.shape[0] - 1, 2, 2).sum(1))
    converter, name = opened(module, numbers(3, 4), inputs=[ct.TensorType(shape=shape())])
    converter.run_program({name: numbers(3, 4)}, None)

    torch.testing.assert_close(converter.run_again({name: numbers(7, 4)})[0], module(numbers(7, 4)))
    refusal = converter.run_again({name: numbers(9, 4)})
    assert refusal.stage == "run"
    assert refusal.message.endswith(f"has the shape (9, 4), but the model has {declared}")


def test_a_size_that_a_trace_has_fixed_fails_at_another():
    module, inputs = Function(lambda x: x.reshape(len(x), 2, 2)), (ct.RangeDim(1, 8), 4)
    converter, name = opened(module, numbers(3, 4), inputs=[ct.TensorType(shape=inputs)])

    assert converter.run_program({name: numbers(3, 4)}, None)[0].shape == (3, 2, 2)
    refusal = converter.run_again({name: numbers(5, 4)})
    assert "MIL's reshape has no result" in refusal.message
    assert refusal.place == "reshape"


@pytest.mark.parametrize("way", ["file", pytest.param("exported", marks=pytest.mark.corpus)])
def test_a_finished_model_keeps_its_states_and_a_look_inside_leaves_them(way, tmp_path):
    module, args = Total(), (STEPS[0],)
    if way == "file":
        path = str(tmp_path / "model.mlpackage")
        plain_coreml.convert("coreml", module, args, **with_state()).save(path)
        converted = Package(path, {"x": STEPS[0]}, module.state_dict())
    else:
        converted = plain.convert_exported(copy.deepcopy(module), args, **IOS_18)
    (result,) = finished.listing(converted).results

    for x in STEPS:
        before = finished.inside(converted, (x,))[result]
        returned = finished.run(converted, (x,))
        np.testing.assert_array_equal(
            [before, returned, finished.inside(converted, (x,))[result]], [[module(x)]] * 3
        )


@pytest.mark.corpus
def test_an_export_runs_within_the_range_of_its_dim():
    shapes = (({0: torch.export.Dim("rows", max=8)},),)
    converted = plain.convert_exported(Function(lambda x: x * 2), (numbers(3, 4),), shapes)

    np.testing.assert_allclose(finished.run(converted, (numbers(8, 4),))[0], numbers(8, 4) * 2)
    with pytest.raises(RuntimeError, match=r"has the shape \(9, 4\)"):
        finished.run(converted, (numbers(9, 4),))


def examine(way, module, args, folder, **options):
    if way == "traced":
        return explorer.explore(module, args, converter="coreml", options=options)
    plain_coreml.convert("coreml", module, args, **options).save(path := f"{folder}/m.mlpackage")
    return explorer.explore(module, args, artifact=path)


@pytest.mark.corpus
@pytest.mark.parametrize("way", ["traced", "file"])
def test_a_buffer_is_carried_on_as_a_state_and_else_lost(way, tmp_path):
    kept = examine(way, Total(), (STEPS[0],), tmp_path, **with_state())
    assert (kept.state, kept.unchecked) == ("ok", [])
    assert any("calls in a row match" in note for note in kept.report.notes)

    (finding,) = examine(way, Total(), (STEPS[0],), tmp_path).findings
    if way == "traced":  # the file is wrong from its first call, as its trace has written too
        assert finding.source.text == "self.total.add_(x)"


@pytest.mark.corpus
@pytest.mark.parametrize("way", ["traced", "file"])
def test_every_declared_size_is_checked(way, tmp_path):
    def report(program, shape):
        inputs = [ct.TensorType(shape=shape)]
        return examine(way, Function(program), (numbers(3, 4),), tmp_path, inputs=inputs)

    for shape in (ct.RangeDim(2, 8), 4), ct.EnumeratedShapes([(3, 4), (7, 4)]):
        right = report(lambda x: x[1:] / x.shape[0], shape)
        assert (right.state, right.unchecked) == ("ok", [])
        (finding,) = report(lambda x: x[1:] / len(x), shape).findings
        assert finding.shown_by


@pytest.mark.corpus
def test_positions_that_only_a_larger_size_takes_beyond_2048():
    def program(x):
        places = torch.arange(x.shape[0]).float() + 0.0 * x
        return x[places.long()]

    def findings(most):
        options = {"inputs": [ct.TensorType(shape=(ct.RangeDim(1, most),))]}
        return examine("traced", Function(program), (numbers(2000),), None, **options).findings

    assert not findings(2040)
    (finding,) = findings(9000)
    assert (finding.cause.rule, bool(finding.shown_by)) == ("float16", True)
    assert finding.source.text.startswith("places =")


@pytest.mark.corpus
def test_a_number_of_hits_that_a_trace_has_fixed_is_found_on_its_line():
    (finding,) = explorer.explore(*gallery.build("put_mask_add"), converter="coreml").findings
    assert (finding.kind, finding.source.text) == ("run", "y[t == 0] += v")


class Cached(nn.Module):
    """As Core ML's manual has it: the mask's width tells where the new keys go."""

    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(1, 16, 4))

    def forward(self, x, mask):
        end = mask.shape[-1]
        self.keys[:, end - x.shape[1] : end] = x
        keys = self.keys[:, :end]
        return nn.functional.scaled_dot_product_attention(x, keys, keys, mask)


@pytest.mark.corpus
@pytest.mark.parametrize("way", ["traced", "file"])
def test_a_call_at_another_size_starts_from_empty_states(way, tmp_path):
    new, seen = ct.RangeDim(1, 16), ct.RangeDim(1, 16)
    inputs = [ct.TensorType(shape=(1, new, 4)), ct.TensorType(shape=(1, new, seen))]
    states = [ct.StateType(ct.TensorType(shape=(1, 16, 4)), name="keys")]
    args = numbers(1, 3, 4), torch.zeros(1, 3, 3)

    report = examine(way, Cached(), args, tmp_path, inputs=inputs, states=states, **IOS_18)

    assert (report.state, report.findings) == ("ok", [])
    assert any("also match with" in note for note in report.report.notes)


DECLARED = """[
    ct.TensorType("a", (ct.RangeDim(2, 8, symbol="rows"), 4, ct.RangeDim())),
    ct.TensorType(shape=ct.Shape(shape=(5,))),
    ct.TensorType(shape=ct.EnumeratedShapes([(1, 2, 6), (1, 4, 3)])),
]""".replace("\n", "")


@pytest.mark.parametrize(
    "made",
    [
        lambda: eval(DECLARED),
        lambda: eval(DECLARED, {"ct": StandIn("coremltools", lambda *_: None)}),
        lambda: keywords.read([f"inputs={DECLARED}"])["inputs"],
    ],
    ids=["objects", "script", "text"],
)
def test_the_declared_sizes_are_read_however_the_options_came(made):
    ct.converters.mil.converter._reset_conversion_state()  # which frees the names of sizes
    assert size_ranges({"inputs": made()}, 3) == [
        {0: Size("rows", 2, 8), 2: Size("inputs[0].shape[2]", 1, None)},
        {},
        {1: Size("inputs[2].shape[1]", 2, 4, (2, 4)), 2: Size("inputs[2].shape[2]", 3, 6, (6, 3))},
    ]


def test_axes_that_share_a_range_share_its_name():
    rows = ct.RangeDim(1, 8)
    inputs = [ct.TensorType(shape=(rows, ct.RangeDim(1, 8))), ct.TensorType(shape=(2, rows))]
    first, second = size_ranges({"inputs": inputs}, 2)

    assert first[0] == second[1] != first[1]
    assert size_ranges({}, 2) == []
