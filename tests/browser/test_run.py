"""The Run tab, from a click in JupyterLab to a kernel's verdict, and a saved run."""

import json
import re
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

import explorer
from explorer.render.outputs import REPORT_MIME, WIDGET_MIME
from explorer.report import irx
from tests.browser.conftest import PATIENCE_MS
from tests.browser.lab import Lab
from tests.browser.screen import RunTab, Screen
from tests.browser.test_screen import HOSTILE, poisoned

STORED = Path(__file__).parents[1] / "report" / "version_1" / "report_with_run.irx"
TIME = r"[\d.]+ [µm]?s"


@pytest.fixture(scope="module")
def hold(tmp_path_factory):
    return tmp_path_factory.mktemp("run") / "hold"


@pytest.fixture(scope="module")
def notebook(browser, server, hold):
    """JupyterLab and the path of a notebook with a view for each test: a kernel starts slowly."""
    with browser.new_context(viewport={"width": 1400, "height": 3200}) as context:
        context.set_default_timeout(PATIENCE_MS)
        lab = Lab(context.new_page(), server)
        path = lab.run(
            # No GPU is visible, so that a machine with one gives the same answers.
            "%env CUDA_VISIBLE_DEVICES=-1\nfrom tests.browser.programs import *",
            "explore_masked()",
            "report = explore_read_and_write()\nreport",
            f"explore_held({str(hold)!r})",
            "report.save('ran.irx')",
        )
        yield lab, path
        lab.shut_down_kernels()


def view(notebook, number):
    lab, path = notebook
    lab.open(path.name, kernel=True)
    return Screen(lab.views().nth(number))


def test_a_large_masked_read_runs_from_a_click_and_compiles_to_ptx(notebook):
    tab = RunTab(view(notebook, 0))
    tab.choose(target="cpu")
    expect(tab.outlook).to_have_text(re.compile(r"Runs on .+ \(CPU\)\."))
    expect(tab.field("Target")).to_contain_text("cuda (compiles only)")
    tab.run.click()
    expect(tab.verdict).to_contain_text("Not converted.")

    tab.root.get_by_role("button", name="Try the repaired lowerings").click()
    expect(tab.verdict).to_have_text(
        f"Matches PyTorch: all {1678 * 3798:,} elements agree exactly."
    )
    expect(tab.subject).to_contain_text("x[mask] · repaired lowerings · cpu")
    expect(tab.caution).to_have_count(0)
    timed = rf"{TIME}{TIME} to {TIME}"
    rows = [re.compile(f"TVM{timed}"), re.compile(f"PyTorch{timed}")]
    expect(tab.part("Time").get_by_role("row")).to_contain_text(rows)

    tab.choose(target="cuda", architecture="sm_90")
    expect(tab.outlook).to_contain_text("Compiles, and does not run: ")
    expect(tab.caution).to_have_text("Another target")
    tab.run.click()
    expect(tab.verdict).to_have_text(re.compile("Compiled, not run: .*(NVIDIA|CUDA)"))
    expect(tab.root.locator(".mark.ok")).to_have_count(0)
    expect(tab.part("Time")).to_have_text(re.compile(rf"Not timed\. Compiled in {TIME}"))
    cells = tab.part("Kernels").get_by_role("row").last.get_by_role("cell")
    triple, count = re.compile(r"^[\d,]+ × \d+ × \d+$"), re.compile(r"^[1-9]\d*$")
    expect(cells).to_have_text([triple, triple, count, count])
    stages = {
        "Relax": "R.function",
        "Legalized TIR": "T.prim_func",
        "Scheduled TIR": "threadIdx.x",
        "CUDA C": "__global__ void",
        "PTX": ".target sm_90",
    }
    expect(tab.stages).to_have_text(["Result", *stages])
    for name, code in stages.items():
        tab.stages.filter(has_text=name).click()
        expect(tab.root.get_by_role("group", name=name)).to_contain_text(code)


def test_stock_kernels_fail_and_the_last_run_is_saved(notebook):
    lab, path = notebook
    screen = view(notebook, 1)
    tab = RunTab(screen)
    screen.op("index_put").click()
    tab.choose(target="opencl")
    tab.run.click()
    expect(tab.verdict).to_contain_text("No kernel. TVM has no opencl kernel for this op")
    expect(screen.tab("Run").locator(".mark.finding")).to_be_visible()
    expect(tab.stages).to_have_text(["Result", "Relax", "Legalized TIR", "Scheduled TIR"])

    tab.choose(compile="program", lowerings="repaired")
    tab.run.click()
    expect(tab.verdict).to_have_text("Matches PyTorch: all 8 elements agree exactly.")
    expect(tab.subject).to_contain_text("The whole program")
    expect(tab.part("Time")).to_contain_text("Transfers")

    screen.op("select").click()
    tab.choose(compile="op", lowerings="stock", target="cpu")
    expect(tab.caution).to_have_text("Not the selected op")
    tab.field("Remote").fill("no port")
    tab.field("Remote").press("Enter")
    expect(tab.activity).to_contain_text("Could not run it. remote must be 'host:port'")
    expect(tab.caution).to_have_text("An earlier run")
    tab.field("Remote").clear()
    tab.run.click()
    expect_the_mismatch(tab)
    expect(tab.part("Time")).to_contain_text("Compiled in")
    tab.run.click()
    expect(tab.part("Time")).to_contain_text("From the cache")

    # A run outlives a change of the report on screen.
    screen.picker.select_option("repaired")
    expect(screen.header).to_have_attribute("data-state", "ok")
    expect(RunTab(screen).caution).to_have_text("Other lowerings")

    lab.wait("(jupyterapp.shell.currentWidget.content.activeCellIndex = 4)")
    lab.command("notebook:run-cell")
    assert explorer.load(lab.root / "ran.irx").report.run.node == "select"
    lab.command("docmanager:save")
    copy = nbformat.read(path, 4)
    copy.cells = copy.cells[2:3]
    data = copy.cells[0].outputs[-1].data
    saved = irx.from_json(data[REPORT_MIME])
    assert (saved.lowerings.name, saved.run.outcome) == ("stock", "differs")
    data[WIDGET_MIME]["model_id"] = "gone"  # as it is once the kernel has ended
    nbformat.write(copy, path.with_name("ran.ipynb"))
    for name in "ran.ipynb", "ran.irx":
        lab.open(name)
        tab = RunTab(Screen(lab.views()))
        expect_the_mismatch(tab)
        expect(tab.root).to_contain_text('report.run("select", target="cpu", lowerings="stock")')
        expect(tab.run).to_have_count(0)


def expect_the_mismatch(tab):
    expect(tab.verdict).to_contain_text("Differs from PyTorch. 3 of 3 elements differ")
    expect(tab.caution).to_have_count(0)
    expect(tab.root.locator("[data-side=expected] mark")).to_have_text(["3.0", "7.0", "11.0"])
    expect(tab.root.locator("[data-side=actual] mark")).to_have_text(
        ["out of bounds", "3.0", "7.0"]
    )


def test_cancel_ends_a_run_that_hangs_and_the_next_one_works(notebook, hold):
    screen = view(notebook, 2)
    tab = RunTab(screen)
    tab.choose(target="cpu")
    expect(tab.cancel).to_be_disabled()
    hold.touch()
    tab.run.click()
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not hold.read_text():
        assert time.monotonic() < deadline, "The run never reached the lowering."
        time.sleep(0.05)
    expect(tab.activity).to_contain_text("Converting")
    expect(tab.run).to_be_disabled()

    # This waits for the run, and Cancel must not wait for it in turn.
    screen.picker.select_option("stock")
    tab.cancel.click()
    expect(screen.header).not_to_contain_text("Converting and checking")
    tab = RunTab(screen)
    expect(tab.activity).to_have_text("Cancelled.")
    expect(tab.verdict).to_have_count(0)

    tab.run.click()
    expect(tab.verdict).to_contain_text("Matches PyTorch")
    expect(tab.activity).to_be_empty()


def test_a_saved_page_shows_its_run_at_700_pixels(page, show):
    page.set_viewport_size({"width": 700, "height": 1100})
    screen = show(irx.read(STORED))
    tab = RunTab(screen)
    expect(tab.root).to_contain_text("Saved run, read-only.")
    expect_the_mismatch(tab)
    expect(tab.part("Time")).to_contain_text("times of a wrong result")
    tab.stages.last.press("Enter")
    expect(tab.listing.locator(".line").first).to_contain_text("__kernel void")
    for part in tab.verdict, tab.stages.last:
        expect(part).to_be_in_viewport(ratio=0.99)
    screen.op("output").click()
    expect(tab.caution).to_have_text("Not the selected op")

    tab = RunTab(show(irx.read(STORED.with_name("report.irx"))))
    expect(tab.root).to_contain_text("No run was saved")


def test_markup_in_a_run_stays_text(page, show):
    stored = json.loads(STORED.read_bytes())
    stored["run"]["notes"] = ["A note"]
    stored["run"]["finding"]["detail"] = "An error"
    tab = RunTab(show(irx.from_json(poisoned(stored))))
    for part in tab.subject, tab.verdict, *map(tab.part, ["Values", "Time", "Kernels"]):
        expect(part).to_contain_text(HOSTILE)
    expect(tab.root.locator("img, script, a")).to_have_count(0)
    for stage in tab.stages.all()[1:]:
        stage.click()
        expect(tab.listing).to_contain_text(HOSTILE)
        expect(tab.root.locator("img, script, a")).to_have_count(0)
    assert page.evaluate("window.ran") is None
