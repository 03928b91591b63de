"""From a script pasted under `%%explore` to a reproducer in a new cell."""

from pathlib import Path

from playwright.sync_api import expect

from tests.browser.lab import NOTEBOOK
from tests.browser.screen import Screen

PASTED = """%%explore
import torch
from tvm.relax.frontend.torch import from_exported_program

class Pool(torch.nn.Module):
    def forward(self, x):
        return x.relu()[:, -1] * 2

from_exported_program(torch.export.export(Pool().cuda(), (torch.rand(30, 40).cuda(),)))
"""


def test_a_pasted_script_is_shrunk_from_a_click(lab):
    lab.run("%load_ext explorer", PASTED)
    screen = Screen(lab.views().first)
    expect(screen.root.locator(".checking")).to_have_count(0)
    screen.tab("Reproduce").click()

    screen.panel.get_by_role("button", name="Shrink").click()

    expect(screen.panel.get_by_role("status").first).to_contain_text("Reduced from 3 ops to 1")
    expect(screen.panel.locator(".ending")).to_contain_text("AssertionError")
    files = {}
    for name in "Download", "Download issue":
        with lab.page.expect_download() as download:
            screen.panel.get_by_role("button", name=name, exact=True).click()
        files[download.value.suggested_filename] = Path(download.value.path()).read_text()
    assert "-1]" in files["reproducer.py"]
    assert files["reproducer.py"] in files["issue.md"]

    screen.panel.get_by_role("button", name="Insert as a cell").click()
    inserted = lab.page.evaluate(f"{NOTEBOOK}.widgets[2].model.sharedModel.getSource()")
    assert inserted.partition("\n")[2].strip() == files["reproducer.py"].strip()
    assert inserted.startswith("%%script ")
