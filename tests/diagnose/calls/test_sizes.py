"""The one conversion, at the other sizes that were declared."""

import pytest
import torch
from torch.export import Dim
from tvm import relax

import explorer
from explorer.errors import without_warnings
from tests.diagnose.calls import plainly
from tests.diagnose.calls.plainly import LEGACY

X = torch.rand(4, 3)


def legacy(*axes):
    names = plainly.names(axes)
    return LEGACY | {"input_names": names, "dynamic_axes": dict(zip(names, axes, strict=True))}


def last_row(x):
    return x[len(x) - 1]


def flattened(x):
    return x.reshape(int(x.shape[0]) * 3) + 1


def squeezed(x):
    return x.sum(1, keepdim=True).squeeze(1) if x.shape[0] > 1 else x.sum()


def generic(x):
    return x[-1] + x.reshape(x.shape[0], -1)


@pytest.mark.parametrize(
    ("function", "size", "op"),
    [(last_row, 7, "select"), (flattened, 7, "view"), (squeezed, 1, None), (generic, None, None)],
)
def test_a_size_that_a_trace_fixed(function, size, op):
    module, options = plainly.as_module(function), legacy({0: "n"})

    report = explorer.explore(function, X, converter="onnx", options=options)

    plain = plainly.onnx(module, (X,), **options)
    wrong = [n for n in (7, 1) if not plainly.is_right(plain, module, (torch.rand(n, 3),))]
    assert wrong[:1] == [size] * bool(size)
    assert [f.shown_by for f in report.findings] == [f"n = {n}" for n in wrong[:1]]
    assert report.ok == (not wrong)
    for finding in report.findings:
        assert finding.line == function.__code__.co_firstlineno + 1
        assert finding.message.startswith(f"With n = {size}: ")
        assert op in (None, finding.node)


def best_hundred(s):
    if s.shape[0] > 100:
        s = s.topk(100)[0]
    return s * 2


@pytest.mark.parametrize(("most", "is_right"), [(1000, False), (100, True)])
def test_a_range_that_the_exporter_narrowed(most, is_right):
    module, s = plainly.as_module(best_hundred), torch.rand(8)
    shapes = ({0: Dim("n", max=most)},)

    report = explorer.explore(best_hundred, s, converter="onnx", dynamic_shapes=shapes)

    plain = plainly.onnx(module, (s,), dynamic_shapes=shapes)
    assert report.ok == plainly.is_right(plain, module, (torch.rand(min(most, 500)),)) == is_right
    assert all("topk" in f.message and "topk" in f.source.text for f in report.findings)


def _reads_row(row):
    def select(node, importer):
        x, axis, _ = importer.retrieve_args(node)
        return importer.block_builder.emit(relax.op.take(x, relax.const(row), axis, mode="clip"))

    return {"select.int": select}


@pytest.mark.parametrize("declared", ["shared", "derived", "hint", "exported"])
def test_a_lowering_that_is_right_at_the_examples_size_only(declared):
    n = Dim("n", max=64)
    y = torch.rand(8 if declared == "derived" else 4, 3)
    other = {"derived": 2 * n, "hint": Dim.DYNAMIC}.get(declared, n)
    program, shapes = plainly.as_module(lambda x, y: x[-1] + y), ({0: n}, {0: other})
    if declared == "exported":
        program, shapes = torch.export.export(program, (X, y), dynamic_shapes=shapes), None

    report = explorer.explore(program, (X, y), lowerings=_reads_row(3), dynamic_shapes=shapes)

    (finding,) = report.findings
    assert (finding.op, " = 7" in finding.shown_by) == ("aten.select.int", True)


def test_the_axes_get_sizes_that_differ():
    def diagonal(x):
        return x[:, : int(x.shape[0] == x.shape[1]) + 1]

    options = legacy({0: "rows", 1: "columns"})

    report = explorer.explore(diagonal, torch.rand(4, 4), converter="onnx", options=options)

    assert [f.shown_by for f in report.findings] == ["rows = 7, columns = 9"]


def test_only_what_pytorch_accepts_is_tried():
    model = torch.nn.Sequential(torch.nn.Conv1d(1, 1, 4), torch.nn.Flatten()).eval()
    options = legacy({0: "batch", 2: "length"})

    report = explorer.explore(model, torch.rand(2, 1, 9), converter="onnx", options=options)

    assert (report.ok, report.unchecked) == (True, [])
    assert any("batch = 2, length = 4" in note for note in report.report.notes)


@pytest.mark.parametrize(("function", "state"), [(last_row, "findings"), (generic, "ok")])
def test_a_file_declares_its_own_sizes(function, state, tmp_path):
    with without_warnings():
        torch.onnx.export(
            plainly.as_module(function), (X,), tmp_path / "m.onnx", **legacy({0: "n"})
        )

    assert explorer.explore(function, X, artifact=tmp_path / "m.onnx").state == state


def test_a_file_is_held_to_the_range_that_it_was_exported_for(tmp_path):
    module = plainly.as_module(lambda x, y: x[:1] + y if x.shape[0] > 2 else y)
    args, n = (X, torch.rand(8, 3)), Dim("n", min=3, max=6)
    with without_warnings():
        torch.onnx.export(module, args, tmp_path / "m.onnx", dynamic_shapes=({0: n}, {0: 2 * n}))

    report = explorer.explore(module, args, artifact=tmp_path / "m.onnx")

    assert report.ok
    assert "The results also match with n = 6; n = 3." in report.report.notes


@pytest.mark.corpus
def test_it_is_converted_once(tmp_path):
    def convert(module, args, dynamic_shapes=None):
        if hasattr(module, "program"):  # and no part of it
            with (tmp_path / "conversions").open("a") as log:
                log.write("x")
        return module

    def run(module, args):
        with (tmp_path / "runs").open("a") as log:
            log.write(f"{len(args[0])} " * hasattr(module, "program"))
        return module(*args)

    converter, shapes = explorer.Converter(convert, run), ({0: Dim("n", min=2)},)

    assert explorer.explore(generic, X, converter=converter, dynamic_shapes=shapes).ok
    assert (tmp_path / "conversions").read_text() == "x"
    assert (tmp_path / "runs").read_text().split() == ["4", "7", "2", "4"]


@pytest.mark.corpus
def test_a_converter_that_was_not_told_of_the_sizes_is_not_accused():
    static = explorer.Converter(
        lambda module, args: torch.export.export(module, args).module(), lambda m, args: m(*args)
    )

    report = explorer.explore(generic, X, converter=static, dynamic_shapes=({0: Dim("n")},))

    assert (report.state, report.unchecked[0].what) == ("incomplete", "dynamic dimensions")
