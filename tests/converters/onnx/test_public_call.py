"""The verdict on ONNX is that of `torch.onnx.export`, with the user's options."""

import re
from pathlib import Path

import pytest
import torch

import explorer
from explorer import gallery
from explorer.apps.cli import main

PAGE = (Path(__file__).parents[3] / "docs" / "extending.md").read_text()


@pytest.fixture(scope="module")
def documented():
    source = next(
        b for b in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if "onnx.export" in b
    )
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return scope["mine"]


@pytest.mark.corpus
@pytest.mark.parametrize("name", gallery.names())
@pytest.mark.corpus
def test_two_functions_agree_with_the_built_in_converter(documented, name):
    built_in = explorer.explore(*gallery.build(name), converter="onnx")
    mine = explorer.explore(*gallery.build(name), converter=documented)

    assert mine.ok == built_in.ok
    if len(built_in.findings) == 1:
        assert [finding.line for finding in mine.findings] == [built_in.findings[0].line]


def test_the_verdict_is_of_the_exporters_own_call():
    def two_faced(x):
        import traceback

        in_export = any(f.name == "export_compat" for f in traceback.extract_stack())
        return x.flip(0) + in_export

    report = explorer.explore(two_faced, torch.rand(3), converter="onnx")

    assert [(finding.kind, finding.node) for finding in report.findings] == [("value", "output")]


def test_options_choose_the_exporter():
    options = {"dynamo": False, "opset_version": 17}

    report = explorer.explore(*gallery.build("pair_negative"), converter="onnx", options=options)

    assert [(finding.kind, finding.node) for finding in report.findings] == [("value", "index")]
    assert "Gather" in report.report.ir_text
    assert "dynamo=False, opset_version=17)" in report.reproducer()


def test_a_script_that_raises_for_its_opset_gets_a_finding(tmp_path, capsys):
    script = tmp_path / "bug.py"
    script.write_text(
        "import io, torch\n"
        "class M(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        return x.relu().triu()\n"
        "x = torch.rand(3, 3)\n"
        "torch.onnx.export(M(), (x,), io.BytesIO(), dynamo=False, opset_version=11)\n"
    )

    assert main(["check", str(script)]) == 1
    assert "triu" in capsys.readouterr().out


def test_a_comparison_names_the_options_that_differ():
    program, legacy = gallery.build("pair_negative"), {"dynamo": False}
    old = explorer.explore(*program, converter="onnx", options=legacy)

    text = repr(explorer.compare(old, explorer.explore(*program, converter="onnx")))

    assert all(part in text for part in ("1 fixed", "dynamo=False", "no dynamo"))


def test_a_symbolic_function_that_was_registered_here_counts():
    torch.onnx.register_custom_op_symbolic("aten::relu", lambda g, x: g.op("Abs", x), 17)
    try:
        options = {"dynamo": False, "opset_version": 17}
        report = explorer.explore(torch.relu, -torch.ones(2), converter="onnx", options=options)
    finally:
        torch.onnx.unregister_custom_op_symbolic("aten::relu", 17)

    assert [(finding.kind, finding.node) for finding in report.findings] == [("value", "relu")]


def test_an_opset_that_the_exporter_cannot_reach_is_not_called_right():
    options = {"opset_version": 99}

    report = explorer.explore(torch.relu, torch.ones(2), converter="onnx", options=options)

    assert "could not convert the model to opset 99" in report.unchecked[0].reason
