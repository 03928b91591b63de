"""A live view probes by itself."""

from playwright.sync_api import expect

from tests.browser.lab import NOTEBOOK
from tests.browser.screen import Screen

CELL = """import torch, explorer
report = explorer.explore(lambda x, p: x[p] + 1, (torch.rand(5, 3), torch.tensor([3, 1])))
report"""
SAVED = f"""{NOTEBOOK}.widgets[0].model.outputs.toJSON()
    .flatMap((output) => output.data?.["application/vnd.ir-explorer.report+json"]?.latent ?? [])
    .some((finding) => finding.witness === "p = [-2, -4]")"""


def test_a_latent_finding_appears_beside_its_op_and_is_saved(lab):
    lab.run(CELL)
    root = Screen(lab.views().first).root

    expect(root.locator(".row[data-node=index]")).to_contain_text("wrong for p = [-2, -4]")
    expect(root.locator(".account")).to_contain_text("Right on your inputs, wrong for p = [-2, -4]")
    expect(root.locator("header")).to_have_attribute("data-state", "ok")
    lab.wait(SAVED)
