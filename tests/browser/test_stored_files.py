"""What release 0.1.0 saved opens whole in JupyterLab."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from explorer.render.outputs import REPORT_MIME
from tests.browser.playground import Playground
from tests.browser.screen import Drawing, RunTab, Screen

STORED = Path(__file__).parents[1] / "report" / "version_1"


def expect_report(screen, stored):
    (finding,) = stored["findings"]
    expect(screen.headline).to_have_text(stored["summary"]["headline"])
    expect(screen.account).to_contain_text(finding["message"])
    expect(screen.graph("torch").locator(".card")).to_have_count(len(stored["nodes"]))
    expect(screen.graph("ir").locator(".card")).to_have_count(len(stored["bindings"]))
    expect(screen.panel).to_contain_text(finding["cause"]["title"])
    screen.tab("IR").click()
    expect(screen.panel.locator(".line")).to_have_count(len(stored["ir_text"].strip().split("\n")))
    screen.tab("Values").click()
    expect(screen.panel.locator(".mismatches tr")).to_have_count(
        len(finding["values"]["first"]) + 1
    )


def expect_report_with_run(screen, stored):
    expect_report(screen, stored)
    tab = RunTab(screen)
    expect(tab.subject).to_contain_text(stored["run"]["device"]["name"])
    expect(tab.stages).to_have_text(["Result", *(s["name"] for s in stored["run"]["stages"])])


def expect_lesson(screen, stored):
    expect(screen.headline).to_have_text(stored["expression"])
    expect(screen.root.locator(".steps li")).to_have_count(len(stored["steps"]))
    drawing = Drawing(screen.root.locator(".picture").first)
    expect(drawing.cells("result")).to_have_text(stored["picture"]["result"]["cells"])
    expect(screen.root).to_contain_text("NumPy gives another answer")


def expect_comparison(screen, stored):
    expect(screen.headline).to_have_text(stored["headline"])
    expect(screen.changes).to_have_count(len(stored["rows"]))
    screen.changes.filter(has_text="fixed").click()
    expect(screen.side("a")).to_contain_text(stored["a"]["report"]["findings"][0]["message"])
    expect(screen.side("b").locator(".listing")).to_contain_text("R.")


def expect_survey(screen, stored):
    cells = screen.root.get_by_role("gridcell")
    expect(cells).to_contain_text([cell["words"] for cell in stored["programs"][0]["cells"]])
    cells.last.click()
    expect(screen.subject).to_have_text("index_put")
    expect(screen.graph("ir")).to_contain_text("MIL")
    expect(screen.tab("Run")).to_have_count(0)


# In the order of the notebook's cells, which also saved the files.
EXPECT = {
    "report.irx": expect_report,
    "report_with_run.irx": expect_report_with_run,
    "lesson.irx": expect_lesson,
    "comparison.irx": expect_comparison,
    "survey.irx": expect_survey,
}


def open_stored(lab, name):
    copy = name.replace(".", "_stored.")  # other tests share the folder
    shutil.copy(STORED / name, lab.root / copy)
    lab.open(copy)
    return json.loads((STORED / name).read_bytes())


@pytest.mark.parametrize("name", EXPECT)
def test_a_file(lab, name):
    stored = open_stored(lab, name)
    EXPECT[name](Screen(lab.views()), stored)


def test_a_notebook_with_saved_outputs(lab):
    lab.page.set_viewport_size({"width": 1400, "height": 8000})
    cells = open_stored(lab, "notebook.ipynb")["cells"]
    expect(lab.views()).to_have_count(len(cells))
    *screens, large, _ = map(Screen, lab.views().all())

    for check, screen, cell in zip(EXPECT.values(), screens, cells, strict=False):
        check(screen, cell["outputs"][-1]["data"][REPORT_MIME])
    expect(large.headline).to_have_text("120 of 120 indexing ops diverge")
    expect(large.selected_op).to_contain_text("×120")
    playground = Playground(lab.views().last)
    expect(playground.expression).to_have_value("x[m]")
    expect(playground.shape).to_have_text("(1, 3)")
    assert not lab.page.evaluate("jupyterapp.shell.currentWidget.context.model.dirty")
