"""A real kernel for the notebooks."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.notebooks.cells import read, run_cells


@pytest.fixture(scope="module")
def kernel():
    """One for a file's notebooks: importing torch and starting a worker outweigh their cells."""
    client = NotebookClient(nbformat.v4.new_notebook(), timeout=600)
    with client.setup_kernel():
        yield client


@pytest.fixture
def execute(kernel, tmp_path):
    """Runs a notebook in `tmp_path`, where it finds no environment with an older converter."""
    return lambda name, more_cells=(): run_cells(kernel, [*read(name).cells, *more_cells], tmp_path)
