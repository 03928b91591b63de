"""The Python examples of each page run from top to bottom in a real kernel."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
# The plugin of extending.md is installed and tried in tests/converters.
PAGES = [ROOT / "README.md", *sorted({*ROOT.glob("docs/*.md")} - {ROOT / "docs" / "extending.md"})]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A signature, an outline, and a call to another machine.
NOT_RUNNABLE = re.compile(r"args=None,$|^\.\.\.$|remote=", re.MULTILINE)
# What the pages take to be the reader's own.
GIVEN = """
import torch, explorer
from tvm.relax.frontend.torch import from_exported_program

class Model(torch.nn.Module):
    def forward(self, x, p):
        return x[p][:, -1]

model, args = Model(), (torch.rand(5, 3), torch.tensor([3, 1]))
exported = torch.export.export(model, args)
torch.export.save(exported, "model.pt2")
(finding,) = explorer.explore(model, args).findings
"""


def examples(page):
    return [block for block in BLOCK.findall(page.read_text()) if not NOT_RUNNABLE.search(block)]


@pytest.mark.corpus
@pytest.mark.usefixtures("fresh_view", "linker", "opencl")
@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, old_python):
    for name in "envs", ".envs":
        (tmp_path / name).symlink_to(Path(old_python("tvm-0.26")).parents[2])
    cells = [nbformat.v4.new_code_cell(source) for source in (GIVEN, *examples(page))]
    client = NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=1800, allow_errors=True)

    notebook = client.execute(cwd=tmp_path)

    assert not [
        (cell.source, output.ename, output.evalue)
        for cell in notebook.cells
        for output in cell.outputs
        if output.output_type == "error"
    ]
