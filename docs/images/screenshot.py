"""Retakes explorer.png from a real JupyterLab: `python -m docs.images.screenshot`."""

import shutil
import tempfile
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.browser.lab import NOTEBOOK, Lab, serve

CELL = """\
import torch, explorer

def pick(x, y):
    x, mask = x.clamp(0.2, 0.8), y[:, :, 0, 0]
    return x[mask].squeeze(1)

x, y = torch.rand(1, 5033, 1, 3798), torch.rand(1, 5033, 1, 1) > 0.5
explorer.explore(pick, (x, y), lowerings="replay:mask-squeeze")"""


def main() -> None:
    expect.set_options(timeout=180_000)
    with tempfile.TemporaryDirectory() as home, serve(Path(home)) as server, sync_playwright() as p:
        browser = p.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 1120}, device_scale_factor=1.5)
        page.set_default_timeout(180_000)
        lab = Lab(page, server)
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, server.root / "mask.ipynb")
        lab.open("mask.ipynb", kernel=True)
        lab.command("application:toggle-left-area")
        lab.command("statusbar:toggle")
        lab.wait("jupyterapp.shell.currentWidget.sessionContext.ready")
        lab.command("notebook:run-all-cells")
        expect(lab.views().get_by_role("combobox", name="Lowerings").first).to_be_enabled()
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        lab.wait("jupyterapp.shell.currentWidget.context.save()")
        page.evaluate(f"{NOTEBOOK}.outerNode.scrollTop = 0")
        page.wait_for_timeout(2000)  # the graphs glide to the finding
        page.screenshot(path=Path(__file__).with_name("explorer.png"))
        lab.shut_down_kernels()


if __name__ == "__main__":
    main()
