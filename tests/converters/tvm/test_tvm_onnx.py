"""`converter="tvm-onnx"`, against `torch.onnx.export` and Relax's `from_onnx` used plainly."""

import pytest
import torch
from torch.nn import functional

import explorer
from explorer import gallery
from tests.converters.onnx import plain_onnx
from tests.converters.tvm import plain_tvm_onnx
from tests.sampling import gallery_cases

READ, WRITE = "aten.index.Tensor", "aten.index_put.default"
# Each finding's step, kind and op, in order.
FAULTS = {
    "rows_int32": [("export", "build", READ)],
    "masked_select": [("export", "convert", "aten.masked_select.default")],
    "masked_select_broadcast": [("export", "convert", "aten.masked_select.default")],
    "scatter_reduce_mean": [("export", "value", "aten.scatter_reduce.two")],
    "mask_and_tensor": [
        ("export", "capture", READ),
        ("export", "value", READ),
        ("unsure", "convert", READ),
    ],
    "put_into_input": [("unsure", "value", "aten.select_scatter.default")],
    "slice_empty": [("TVM", "shape", "aten.slice.Tensor")],
    "masked_scatter": [("TVM", "build", "aten.masked_scatter.default")],
    "put_mask_scalar": [("TVM", "convert", WRITE)],
    "put_mask_row": [("TVM", "convert", WRITE)],
    "put_mask_add": [("TVM", "convert", WRITE)] * 2,
    "put_mask_and_int": [("TVM", "convert", WRITE)],
}
SAMPLE = {"eos_pooling"}


def explore(program, args, **options):
    return explorer.explore(program, args, converter="tvm-onnx", **options)


def in_tvm(program, args):
    results = plain_tvm_onnx.run(program.model_proto, [x.numpy() for x in args])
    return map(torch.from_numpy, results)


def step(finding):
    if finding.message.endswith("The fault is in the ONNX export, before TVM is involved."):
        return "export"
    return "TVM" if finding.message.endswith("the ONNX that it was given is right.") else "unsure"


@pytest.mark.live_bug
@pytest.mark.parametrize("name", gallery_cases(SAMPLE))
def test_verdict_agrees_with_the_two_plain_steps(name):
    module, args = gallery.build(name)
    plain = plain_onnx.outcome(plain_onnx.gallery_export(name), module, args, in_tvm)

    found = explore(module, args)

    assert found.ok == (plain == "ok")
    assert [(step(f), f.kind, f.op) for f in found.findings] == FAULTS.get(name, [])
    assert all(finding.file == f"gallery/{name}.py" for finding in found.findings)
    if name.startswith("put_mask"):
        assert all("(on its ScatterND)" in finding.message for finding in found.findings)
    if found.ok:
        assert found.unchecked == []
        assert {node.status for node in found.report.nodes} == {"ok"}


def one_fault_in_each_step(x, p, v):
    means = x[0].scatter_reduce(0, p, v, "mean")
    larger = functional.interpolate(x[None, None], scale_factor=1.5, mode="bilinear")
    return means, larger, x[p]


@pytest.fixture(scope="module")
def arguments():
    return torch.arange(25.0).view(5, 5), torch.tensor([0, 0, 2]), torch.tensor([1.0, 20.0, 300.0])


@pytest.fixture(scope="module")
def two_faults(arguments):
    return explore(one_fault_in_each_step, arguments)


@pytest.mark.live_bug
def test_each_finding_names_the_step_that_broke_it(two_faults):
    assert [(step(f), f.kind, f.op) for f in two_faults.findings] == [
        ("export", "value", "aten.scatter_reduce.two"),
        ("TVM", "value", "aten.upsample_bilinear2d.vec"),
    ]
    assert two_faults.findings[0].cause.rule == "overwrite-instead-of-accumulate"


def test_an_op_shows_its_onnx_its_relax_and_its_tir(two_faults):
    report = two_faults.report
    index = next(node for node in report.nodes if node.op == READ)

    assert any("GatherND" in note for note in index.notes)
    assert "gather_nd" in [binding.op for binding in report.bindings if binding.node == index.name]
    assert "gather_nd" in index.low_level_ir


@pytest.mark.live_bug
def test_an_op_and_the_whole_program_run_as_kernels(two_faults, arguments):
    x, p, _ = arguments

    read = two_faults.run("index", "cpu")

    assert read.matches
    assert torch.equal(read.outputs[0], x[p])
    assert two_faults.run(two_faults.findings[1], "cpu").matches is False
    assert two_faults.run(target="cpu").matches is False


@pytest.mark.corpus
def test_a_model_runs_with_its_weights():
    layer, x = torch.nn.Linear(4, 3), torch.rand(2, 4)

    run = explore(layer, x, check="shapes").run(target="cpu")

    assert run.matches
    torch.testing.assert_close(run.outputs[0], layer(x).detach())


@pytest.mark.corpus
def test_a_constant_that_only_the_explorer_keeps_is_no_finding():
    """The index of a scalar's maximum is a `Constant` of a form that TVM's frontend refuses."""
    assert explore(lambda x: x[0].max(0)[1] + x, torch.rand(3)).findings == []


@pytest.mark.live_bug
def test_no_step_is_blamed_for_onnx_that_was_not_run():
    (finding,) = explore(*gallery.build("slice_empty"), check="shapes").findings

    assert "Either step may be at fault" in finding.message


@pytest.mark.corpus
def test_a_dynamic_size_as_a_result():
    sizes = ({0: torch.export.Dim("n")},)

    found = explore(lambda x: (x.shape[0] * 2, x[-1]), torch.rand(6, 2), dynamic_shapes=sizes)

    assert (found.findings, found.unchecked) == ([], [])
