"""The notebooks are committed clean, and each can be found."""

import re

import nbformat

from tests.notebooks.cells import COURSE, NOTEBOOKS


def test_notebooks_are_committed_without_outputs():
    notebooks = [nbformat.read(path, as_version=4) for path in NOTEBOOKS.glob("*.ipynb")]
    cells = [cell for notebook in notebooks for cell in notebook.cells]
    assert cells
    assert not [cell.id for cell in cells if cell.get("outputs") or cell.get("execution_count")]


def test_links_between_notebooks_lead_somewhere():
    links = {
        path.stem: set(re.findall(r"\]\((\w+)\.ipynb\)", path.read_text(encoding="utf-8")))
        for path in NOTEBOOKS.glob("*.ipynb")
    }
    assert set().union(*links.values()) == set(links)
    assert set(COURSE) <= links["00_tour"]


def test_the_readme_lists_every_notebook():
    readme = (NOTEBOOKS.parent / "README.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\]\(notebooks/(\w+)\.ipynb\)", readme))
    assert listed == {path.stem for path in NOTEBOOKS.glob("*.ipynb")}
