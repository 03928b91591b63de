"""`artifact=` for a `.mlpackage` that plain coremltools made, as it is and with one op altered."""

import sys

import coremltools as ct
import pytest
import torch
from torch import nn
from torch.nn import functional

import explorer
from explorer import gallery
from tests.converters.coreml import plain_coreml
from tests.converters.coreml.coreml_programs import (
    Function,
    after_a_view_was_taken,
    numbers,
    other_hits,
)
from tests.sampling import batches

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.skipif(sys.platform == "darwin", reason="macOS leaves less unchecked"),
]

IOS_18 = {"minimum_deployment_target": ct.target.iOS18}
SLOW = pytest.mark.corpus
ARGS = numbers(4, 6), torch.tensor([0, 3, 1])


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(6, 4)
        self.layer.load_state_dict({"weight": numbers(4, 6), "bias": numbers(4)})

    def forward(self, x, p):
        hidden = functional.leaky_relu(self.layer(x), 0.2)
        shares = hidden.softmax(1)
        return shares[:, p] * 3, x > 0


@pytest.fixture
def saved(tmp_path):
    def save(module, args, converter="coreml", altered=None, **options):
        model = plain_coreml.convert(converter, module.eval(), args, **options)
        spec = model.get_spec()
        if altered:
            kind, attribute, value = altered
            (block,) = spec.mlProgram.functions["main"].block_specializations.values()
            (op,) = (op for op in block.operations if op.type == kind)
            name = op.inputs[attribute].arguments[0].name
            (constant,) = (op for op in block.operations if name in [o.name for o in op.outputs])
            constant.attributes["val"].immediateValue.tensor.ints.values[0] = value
        path = tmp_path / f"model.{'mlpackage' if model.weights_dir else 'mlmodel'}"
        ct.models.MLModel(spec, weights_dir=model.weights_dir).save(str(path))
        return path

    return save


WAYS = [
    ("coreml", {}),
    pytest.param("coreml", IOS_18, marks=SLOW),
    pytest.param("coreml", {"compute_precision": ct.precision.FLOAT32}, marks=SLOW),
    pytest.param("coreml-export", IOS_18, marks=SLOW),
]


@pytest.mark.parametrize(("converter", "options"), WAYS)
def test_a_package_is_right_until_an_attribute_is_altered(converter, options, saved):
    module = Head()
    right = explorer.explore(module, ARGS, artifact=saved(module, ARGS, converter, **options))
    assert (right.findings, right.unchecked) == ([], [])
    assert any("Apple's runtime was not run" in note for note in right.report.notes)
    assert "softmax" in [binding.op for binding in right.report.bindings]
    assert f"{module.layer.bias[0]:.2f}"[:-1] not in right.report.ir_text

    altered = saved(module, ARGS, converter, ("softmax", "axis", 0), **options)
    (finding,) = explorer.explore(module, ARGS, artifact=altered).findings
    assert (finding.kind, finding.source.text) == ("value", "shares = hidden.softmax(1)")


@SLOW
def test_the_ops_before_one_that_cannot_be_evaluated_are_still_judged(saved):
    def program(x, p):
        shares = x.softmax(1)
        return shares.tanh()[p, p] + torch.rand(3)

    module = Function(program)
    right = explorer.explore(module, ARGS, artifact=saved(module, ARGS))
    assert right.state == "incomplete"
    assert "random_uniform was not evaluated" in str(right.unchecked)
    altered = saved(module, ARGS, altered=("softmax", "axis", 0))
    (finding,) = explorer.explore(module, ARGS, artifact=altered).findings
    assert finding.source.text == "shares = x.softmax(1)"
    module, args = Function(after_a_view_was_taken), ARGS[:1]
    assert explorer.explore(module, args, artifact=saved(module, args, "coreml-export")).ok


@SLOW
def test_an_exported_package_is_matched_by_the_names_of_its_values(saved):
    module = Head()
    report = explorer.explore(module, ARGS, artifact=saved(module, ARGS, "coreml-export"))
    assert any("by the exporter's metadata" in note for note in report.report.notes)


@SLOW
@pytest.mark.parametrize("names", batches(gallery.names(), 6))
@pytest.mark.parametrize("converter", ["coreml", "coreml-export"])
def test_the_gallerys_packages_get_no_false_alarm_and_no_false_pass(converter, names, saved):
    for name in names:
        given = IOS_18 | {"called_with": other_hits(name)}
        plain = plain_coreml.plain_verdict(converter, *gallery.build(name), **given)
        if plain != "raises":
            path = saved(*gallery.build(name), converter, **IOS_18)
            report = explorer.explore(*gallery.build(name), artifact=path)
            assert report.state == ("ok" if plain == "ok" else "findings"), name


def test_a_package_is_left_as_it_was_and_its_flexible_sizes_are_known(saved):
    module, inputs = Function(torch.tanh), [ct.TensorType(shape=(ct.RangeDim(1, 8), 6))]
    path = saved(module, ARGS[:1], inputs=inputs)
    before = {file: file.stat().st_mtime_ns for file in path.rglob("*")}

    report = explorer.explore(module, numbers(7, 6), artifact=path)

    assert report.ok
    assert not report.unchecked
    with pytest.raises(explorer.ExplorerError, match=r"\(9, 6\), but .* has \(1\.\.8, 6\)"):
        explorer.explore(module, numbers(9, 6), artifact=path)
    with pytest.raises(explorer.ExplorerError, match=r"takes 1 input .* given 2 tensors"):
        explorer.explore(Head(), ARGS, artifact=path)
    assert before == {file: file.stat().st_mtime_ns for file in path.rglob("*")}


@SLOW
def test_the_runtime_picks_one_of_several_functions(saved, tmp_path):
    both, args = ct.utils.MultiFunctionDescriptor(), ARGS[:1]
    for function in torch.tanh, torch.exp:
        path = saved(Function(function), args, **IOS_18).rename(
            tmp_path / f"{function.__name__}.mlpackage"
        )
        both.add_function(str(path), "main", function.__name__)
    both.default_function_name = "tanh"
    ct.utils.save_multifunction(both, path := str(tmp_path / "both.mlpackage"))

    assert explorer.explore(Function(torch.exp), args, artifact=path).findings
    chosen = explorer.explore(
        Function(torch.exp), args, artifact=path, runtime={"function_name": "exp"}
    )
    assert (chosen.findings, chosen.unchecked) == ([], [])


def test_a_file_with_no_mil_is_an_error(saved, tmp_path):
    module, args = Function(torch.tanh), ARGS[:1]
    with pytest.raises(explorer.ExplorerError, match="holds a neural network, which has no MIL"):
        explorer.explore(module, args, artifact=saved(module, args, convert_to="neuralnetwork"))
    (empty := tmp_path / "empty.mlpackage").mkdir()
    with pytest.raises(explorer.ExplorerError, match=r"empty\.mlpackage is no Core ML model"):
        explorer.explore(module, args, artifact=empty)
    assert not [*empty.iterdir()]
