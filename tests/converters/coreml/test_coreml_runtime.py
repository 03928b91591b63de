"""The way to `predict`, as far as it goes without macOS."""

import coremltools as ct
import numpy as np
import pytest
import torch

import explorer
from explorer import gallery
from explorer.capture.program import prepare
from explorer.capture.script.capture import capture
from explorer.converters.coreml import excerpt, finished, plain, runtime
from explorer.converters.coreml.job import Job
from explorer.converters.coreml.recording import record
from explorer.converters.coreml.script import ScriptSource
from explorer.converters.coreml.types import as_array
from explorer.converters.functions import CannotRunError
from explorer.converters.intercepting import Plan
from tests.converters.coreml.coreml_programs import Function, numbers


@pytest.mark.parametrize(("name", "core_op"), [("put_slice", "scatter"), ("pair", "gather_nd")])
def test_an_op_alone_builds_as_a_model_with_the_names_that_predict_gets(name, core_op):
    captured = capture(prepare(*gallery.build(name), None, None), print)
    recording = record(ScriptSource(captured.given, {}), Plan(print))
    *_, last = excerpt.of_ops(recording).values()
    # A clone has the value of its input.
    values = captured.values | {"clone": captured.values["x"]}
    inputs = {variable: as_array(variable, values[node]) for variable, node in last.inputs.items()}
    program, arguments = runtime.as_program(last, inputs)
    model = Job(program, {"compute_precision": ct.precision.FLOAT32}).convert()

    final, described = model.ops, model.spec.description
    assert core_op in [op.op_type for op in final.ops]
    assert [v.name for v in final.inputs] == [entry.name for entry in described.input]
    assert [v.name for v in final.results] == [entry.name for entry in described.output]
    assert [v.shape for v in final.inputs] == [argument.shape for argument in arguments]


@pytest.fixture
def predictions(monkeypatch):
    """What a mock of `predict` was given. It takes what Apple's does, and gives zeros."""
    calls = []

    def predict(self, inputs):
        described = self.get_spec().description
        assert [*inputs] == [feature.name for feature in described.input]
        for feature in described.input:
            array, given = feature.type.multiArrayType, inputs[feature.name]
            assert given.dtype == (np.int32 if array.dataType == array.INT32 else np.float32)
            assert given.size
            assert given.shape == tuple(array.shape)
        calls.append(inputs)
        shapes = {f.name: tuple(f.type.multiArrayType.shape) or (1,) for f in described.output}
        return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}

    monkeypatch.setattr(ct.models.MLModel, "predict", predict)
    return calls


@pytest.fixture
def with_runtime(predictions, monkeypatch):
    monkeypatch.setattr(runtime, "CAN_PREDICT", True)
    monkeypatch.setattr("explorer.converters.coreml.job.CAN_PREDICT", True)
    return predictions


def run(program, *args):
    return finished.run(plain.convert_traced(Function(program), args), args)


def test_predict_gets_no_int64_and_no_bool(with_runtime):
    mask, positions = torch.tensor([True, False, True]), torch.tensor([2, 0])
    run(lambda x, m, p: x.masked_fill(m, 0)[p], numbers(3).double(), mask, positions)

    given, _ = with_runtime  # in float32, and as it was asked for
    assert [array.tolist() for array in given.values()][1:] == [[1.0, 0.0, 1.0], [2, 0]]


@pytest.mark.parametrize("program", [lambda x: x[x > 99].sum() + x, lambda x: x[:0].sum() + x])
def test_an_empty_tensor_does_not_reach_predict(program, with_runtime):
    with pytest.raises(CannotRunError, match="empty tensor"):
        run(program, numbers(3))
    assert not with_runtime


@pytest.mark.live_bug
def test_a_reproducer_gives_predict_what_it_takes(predictions):
    def program(x, p, m):
        return torch.add(p, m, alpha=2)

    args = numbers(2), torch.tensor([1, 2]), torch.tensor([True, True])
    script = explorer.explore(program, args, converter="coreml-export").reproducer()

    with pytest.raises(AssertionError, match=r"not (equal|close)"):  # since the mock gives zeros
        exec(script, {"__name__": "reproducer"})
    assert {str(array.dtype) for array in predictions[0].values()} == {"int32", "float32"}
