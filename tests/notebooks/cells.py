"""Reads the notebooks, runs their cells, and reads what those show."""

import ast
import json
from pathlib import Path

import nbformat

from explorer.render.outputs import REPORT_MIME
from explorer.report import irx

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
COURSE = ["02_basic_indexing", "03_integer_tensors", "04_masks", "05_writes"]


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def run_cells(kernel, cells, folder):
    """Each code cell's outputs, by the cell's id. No variable is left from an earlier notebook."""
    start = nbformat.v4.new_code_cell(f"import os\nos.chdir({str(folder)!r})\n%reset -f")
    kernel.nb = nbformat.v4.new_notebook(cells=[start, *cells])
    for number, cell in enumerate(kernel.nb.cells):
        kernel.execute_cell(cell, number)
    return {cell.id: cell.outputs for cell in kernel.nb.cells[1:] if cell.cell_type == "code"}


def printed(outputs, stream="stdout"):
    return "".join(output.text for output in outputs if output.get("name") == stream)


def shown(outputs):
    return irx.from_json(json.loads(json.dumps(outputs[-1].data[REPORT_MIME])))


def faults(report):
    return [(finding.kind, finding.source.expression) for finding in report.findings]


def value(outputs):
    return ast.literal_eval(outputs[-1].data["text/plain"])
