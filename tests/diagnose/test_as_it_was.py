"""What is asked of a report later is asked of the program as it was, or else refused."""

import pytest
import torch

import explorer
from tests.apps.notebook.test_widget import ask, widget_of
from tests.converters.planted import planted

CHANGED = "has changed since this report was made"


def unwrapped(node, importer):
    from tvm import relax

    x, axis, index = importer.retrieve_args(node)
    return importer.block_builder.emit(relax.op.take(x, relax.const(max(index, 0)), axis))


@pytest.fixture
def cell():
    scope = {"K": -1, "w": torch.nn.Parameter(torch.ones(3))}
    exec("def f(x):\n    return x[:, K] * w", scope)
    return scope


def explore(cell):
    return explorer.explore(cell["f"], torch.rand(3, 4), lowerings={"select.int": unwrapped})


def test_the_lowerings_picker_and_run_see_the_original(cell):
    report = explore(cell)
    widget = widget_of(report)
    cell["K"] = 1

    ask(widget, type="rerun", id=1, lowerings="repaired")
    assert not widget.report["findings"]
    assert "-1" in next(node["call"] for node in widget.report["nodes"] if node["name"] == "select")
    ask(widget, type="rerun", id=2, lowerings="custom")
    assert len(widget.report["findings"]) == 1
    assert report.run("select", "cpu").matches is False


def test_what_would_run_the_changed_code_is_refused(cell):
    report = explore(cell)
    cell["K"] = 1

    assert CHANGED in ask(widget_of(report), type="convert", id=1, converter="onnx")[0]["error"]
    for method in report.reduce, report.probe, report.reproducer:
        with pytest.raises(explorer.ExplorerError, match=CHANGED):
            method()
    cell["K"] = -1
    assert report.reduce().findings


def test_so_is_a_run_on_changed_weights(cell):
    report = explore(cell)
    cell["w"].data.add_(1)

    with pytest.raises(explorer.ExplorerError, match=CHANGED):
        report.run("select", "cpu")


def test_using_a_model_does_not_change_it():
    import threading

    model, x = torch.nn.TransformerEncoderLayer(4, 2, 8, dropout=0).eval(), torch.rand(3, 4)
    model.lock = threading.Lock()
    report = explorer.explore(model, x, converter=planted({}), check="shapes")

    model(x).sum().backward()

    assert report._live.program().function is model


def test_a_change_inside_a_librarys_object_counts():
    import argparse

    settings = argparse.Namespace(k=-1)
    report = explorer.explore(lambda x: x[:, settings.k], torch.rand(3, 4), check="shapes")
    settings.k = 1

    with pytest.raises(explorer.ExplorerError, match=CHANGED):
        report.probe()
