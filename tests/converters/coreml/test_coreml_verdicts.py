"""The explorer's verdicts on Core ML, against coremltools used plainly."""

import gc

import coremltools as ct
import pytest

import explorer
from explorer import gallery
from tests.converters.coreml import coreml_programs as programs
from tests.converters.coreml.coreml_programs import other_hits

CONVERTERS = "coreml", "coreml-export"
KINDS = {"raises": {"capture", "convert", "build"}, "wrong-shape": {"shape"}, "cannot-run": {"run"}}
IN_CI = {
    "coreml": {
        *("rows_negative", "rows_0d_index", "mask_2d_on_4d", "put_slice_step", "put_mask_and_int"),
        *("conv_net", "kept_then_lost", "two_faults", "reciprocal", "rank_6", "bfloat16", "uint8"),
        "std",
    },
    "coreml-export": {"where_indices", "slice_bounds_in_tensors", "alpha", "dynamic_slice"},
}


def cases(names, converters=CONVERTERS):
    return [
        pytest.param(converter, name, marks=() if name in IN_CI[converter] else pytest.mark.corpus)
        for converter in converters
        for name in names
    ]


@pytest.fixture(scope="module")
def plain_verdict():
    from tests.converters.coreml import plain_coreml

    gc.freeze()  # each conversion ends in a full collection
    yield plain_coreml.plain_verdict
    gc.unfreeze()


def assert_agrees(report, plain):
    kinds = {finding.kind for finding in report.findings}
    if plain in ("ok", "not-evaluated"):  # the second has a convolution
        assert report.ok, report
        assert all(gap.what.startswith("what the program writes") for gap in report.unchecked)
    else:
        assert kinds & KINDS.get(plain, {"value"}), f"{plain}\n{report}"


@pytest.mark.parametrize(("converter", "name"), cases(gallery.names()))
def test_the_gallery(converter, name, plain_verdict):
    report = explorer.explore(*gallery.build(name), converter=converter)
    plain = plain_verdict(converter, *gallery.build(name), called_with=other_hits(name))
    assert plain != "not-evaluated"
    assert_agrees(report, plain)
    assert report.findings or not report.unchecked
    assert all(finding.file == f"gallery/{name}.py" for finding in report.findings)


@pytest.mark.corpus
@pytest.mark.parametrize("name", gallery.names())
@pytest.mark.parametrize("target", ["iOS15", "iOS18"])
def test_the_gallery_at_a_deployment_target(target, name, plain_verdict):
    options = {"minimum_deployment_target": ct.target[target]}
    report = explorer.explore(*gallery.build(name), converter="coreml", options=options)
    plain = plain_verdict("coreml", *gallery.build(name), called_with=other_hits(name), **options)
    assert plain != "not-evaluated"
    assert_agrees(report, plain)
    assert report.findings or not report.unchecked


@pytest.mark.parametrize(("converter", "name"), cases(programs.NAMES))
def test_findings_fall_on_the_ops_at_fault(converter, name, plain_verdict):
    module, args, _ = programs.build(name)
    report = explorer.explore(module, args, converter=converter)
    found = {f"{finding.kind} {finding.node.rstrip('_0123456789')}" for finding in report.findings}
    assert found == programs.findings(name, converter)
    assert_agrees(report, plain_verdict(converter, module, args))


@pytest.mark.parametrize(("converter", "name"), cases(programs.DYNAMIC, ["coreml-export"]))
def test_dynamic_shapes(converter, name, plain_verdict):
    module, args, dynamic = programs.build(name)
    report = explorer.explore(module, args, converter=converter, dynamic_shapes=dynamic)
    assert_agrees(report, plain_verdict(converter, module, args, dynamic))
    assert str(report.report.bindings[0].types[0].shape) == "(rows, 2)"
