"""The notebooks run from top to bottom, and what their prose says comes true."""

import json
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from explorer.report import irx
from explorer.views.widget import REPORT_MIME

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"


def execute(name, folder):
    """Each code cell's outputs, by the cell's id."""
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute(cwd=folder)
    return {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


def printed(outputs, stream="stdout"):
    return "".join(output.text for output in outputs if output.get("name") == stream)


def shown(outputs):
    return irx.from_json(json.loads(json.dumps(outputs[-1].data[REPORT_MIME])))


def faults(report):
    return [(finding.kind, finding.source.expression) for finding in report.findings]


def test_notebooks_are_committed_without_outputs():
    notebooks = [nbformat.read(path, as_version=4) for path in NOTEBOOKS.glob("*.ipynb")]
    cells = [cell for notebook in notebooks for cell in notebook.cells]
    assert cells
    assert not [cell.id for cell in cells if cell.get("outputs") or cell.get("execution_count")]


@pytest.mark.usefixtures("fresh_view")
def test_the_tour(tmp_path):
    cells = execute("00_tour", tmp_path)
    assert not any(printed(outputs, "stderr") for outputs in cells.values())
    report = shown(cells["explore"])
    assert faults(report) == [
        ("shape", "x[:, p, q]"),
        ("value", "x[:, :, -1]"),
        ("convert", "x[mask]"),
    ]
    assert {"image/svg+xml", "text/plain"} <= set(cells["explore"][-1].data)
    assert "(2, 3, 3)" in cells["ops"][-1].data["text/plain"]
    assert "Not checked" in printed(cells["unchecked"])

    replay = shown(cells["replay"])
    (finding,) = replay.findings
    assert (str(finding.expected), str(finding.actual)) == ("(?, 1, 3798)", "(?, 2, 5033, 1, 3798)")
    assert {node.status for node in replay.nodes if "squeeze" in node.op} == {"downstream"}

    assert irx.read(tmp_path / "tour.irx") == report
    assert "x[mask]" in (tmp_path / "tour.html").read_text(encoding="utf-8")


def test_debugging_a_conversion(tmp_path):
    cells = execute("01_debugging_a_conversion", tmp_path)
    pairing = ("shape", "log_probs[:, positions, targets]")
    before = shown(cells["find"])
    assert faults(before) == [pairing, ("value", "hidden[:, -1]")]
    assert (before.findings[0].expected, before.findings[0].actual) == ((4, 6), (4, 6, 6))
    assert 'mode="fast"' in before.ir_text
    assert faults(shown(cells["lowering"])) == [pairing]
    assert shown(cells["rewrite"]).summary.state == "ok"
    assert printed(cells["verify"]) == "TVM matches PyTorch.\n"
