"""The way to `predict`, as far as it goes without macOS."""

import pytest

from explorer import gallery
from explorer.capture.program import prepare
from explorer.capture.script.capture import capture
from explorer.converters.intercepting import Plan


@pytest.mark.parametrize(("name", "core_op"), [("put_slice", "scatter"), ("pair", "gather_nd")])
def test_an_op_alone_builds_as_a_model_with_the_names_that_predict_gets(name, core_op):
    from explorer.converters.coreml import excerpt, runtime
    from explorer.converters.coreml.recording import record
    from explorer.converters.coreml.script import ScriptSource
    from explorer.converters.coreml.types import as_array

    captured = capture(prepare(*gallery.build(name), None, None), print)
    recording = record(ScriptSource(captured.given), Plan(print))
    *_, last = excerpt.of_ops(recording).values()
    # A clone has the value of its input.
    values = captured.values | {"clone": captured.values["x"]}
    inputs = {variable: as_array(variable, values[node]) for variable, node in last.inputs.items()}
    job, arguments = runtime.as_program(last, inputs)
    model = runtime.build(job, exact=True)

    final, described = runtime.final_ops(model), model.get_spec().description
    assert core_op in [op.op_type for op in final.ops]
    assert [v.name for v in final.inputs] == [entry.name for entry in described.input]
    assert [v.name for v in final.results] == [entry.name for entry in described.output]
    assert [v.shape for v in final.inputs] == [argument.shape for argument in arguments]
