"""Times the first useful picture of a 10,000-node report against that of a 100-node one.

The picture is there once both graphs have painted the first finding. It may take three times as
long. The page must not freeze meanwhile, nor while it is used. Exits with 1 on a miss.
"""

import argparse
import json
import os
import pkgutil
import platform
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from playwright.sync_api import Browser, Page, sync_playwright

import explorer

TARGET = 3
FROZEN_MS = 500  # for one task of the page's main thread
SIZES = 100, 10_000
WIDTH = 8
VIEWPORT: Any = {"width": 1400, "height": 1000}

Figures = tuple[float, float, float]
"""Milliseconds to the picture, and of the longest task before and after it."""

# The browser tells only of tasks that take 50 ms or more.
WATCH = """
window.longest = 0;
new PerformanceObserver((tasks) => {
  for (const { duration } of tasks.getEntries()) longest = Math.max(longest, duration);
}).observe({ type: "longtask" });
const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
window.painted = async () => {
  const count = (selector) =>
    document.querySelector(".ir-explorer")?.shadowRoot.querySelectorAll(selector).length;
  do await frame(); while (count(".card[data-current=true]") !== 2 || count("[aria-busy=true]"));
  await frame();
  return performance.now();
};
window.first = location.protocol === "file:" && painted();
"""
OPEN = """async (path) => {
  const start = performance.now();
  void jupyterapp.commands.execute("docmanager:open", { path });
  return (await painted()) - start;
}"""


class Attention(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.out = torch.nn.Linear(WIDTH, 3 * WIDTH), torch.nn.Linear(WIDTH, WIDTH)

    def forward(self, x: torch.Tensor, p: torch.Tensor) -> Any:
        qkv = self.qkv(x)
        q, k, v = qkv[..., :WIDTH], qkv[..., WIDTH:-WIDTH], qkv[..., -WIDTH:]
        scores = q @ k.mT
        own = scores[:, p, p].sum()  # TVM gives this a wrong shape
        return self.out((scores - own).softmax(-1) @ v)


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention, self.norm = Attention(), torch.nn.LayerNorm(WIDTH)
        self.mlp = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())

    def forward(self, x: torch.Tensor, p: torch.Tensor) -> Any:
        x = self.norm(x + self.attention(x, p))
        return x + self.mlp(x)


class Model(torch.nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(Block() for _ in range(layers))

    def forward(self, x: torch.Tensor, p: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x = layer(x, p)
        return x


def explore(layers: int) -> explorer.Exploration:
    args = torch.rand(2, 4, WIDTH), torch.tensor([0, 3, 1])
    return explorer.explore(Model(layers).eval(), args, check="shapes", timeout=600)


def write_reports(folder: Path) -> list[int]:
    """As `SIZE.irx` and `SIZE.html`. Returns how many nodes each really has."""
    counts = []
    for size in SIZES:
        path = folder / f"{size}.irx"
        if not path.exists():
            one, two = (len(explore(layers).report.nodes) for layers in (1, 2))
            explore(1 + round((size - one) / (two - one))).save(path)
        loaded = explorer.load(path)
        assert isinstance(loaded, explorer.Exploration)
        loaded.save(path.with_suffix(".html"))
        counts.append(len(loaded.report.nodes))
    return counts


def use(page: Page) -> None:
    """Step through findings, search, fold and open, and go to the end of the list."""
    view = page.locator(".ir-explorer")
    ops, search = view.get_by_role("listbox"), view.get_by_role("searchbox")
    actions: list[Callable[[], None]] = [
        lambda: ops.press("Shift+P"),
        lambda: ops.press("ArrowRight"),
        lambda: search.press_sequentially("softmax"),
        lambda: search.press("Enter"),
        lambda: search.clear(),
        lambda: view.get_by_role("button", name="Fold all").click(),
        lambda: view.get_by_role("navigation").get_by_role("button").last.click(),
        lambda: view.get_by_role("tab", name="IR").click(),
        lambda: ops.press("n"),
    ]
    for action in actions:
        action()
        page.evaluate("painted()")


def wall_clock(page: Page, action: Callable[[], Any]) -> tuple[Any, float]:
    """What the action returns, and the milliseconds of the page's longest task meanwhile."""
    page.evaluate("longest = 0")
    return action(), page.evaluate("longest")


def cpu_clock(page: Page, action: Callable[[], Any]) -> tuple[Any, float]:
    """The same, without the time that the page spent waiting for a processor."""
    browser = page.context.browser
    assert browser
    browser.start_tracing(page=page, categories=["disabled-by-default-devtools.timeline"])
    result = action()
    events = json.loads(browser.stop_tracing())["traceEvents"]
    names = (event for event in events if event["name"] == "thread_name")
    pages = {(e["pid"], e["tid"]) for e in names if e["args"]["name"] == "CrRendererMain"}
    tasks = (e for e in events if e["name"] == "RunTask" and (e["pid"], e["tid"]) in pages)
    return result, max(task.get("tdur", 0) for task in tasks) / 1000


CLOCKS = {"wall": wall_clock, "cpu": cpu_clock}


def figures(page: Page, clock: str, show: Callable[[], float]) -> Figures:
    picture, opening = CLOCKS[clock](page, show)
    return picture, opening, CLOCKS[clock](page, lambda: use(page))[1]


def in_page(browser: Browser, clock: str, path: Path) -> Figures:
    """From the start of navigation, in a new browser context."""
    with browser.new_context(viewport=VIEWPORT) as context:
        context.add_init_script(WATCH)
        page = context.new_page()

        def show() -> float:
            page.goto(path.with_suffix(".html").as_uri())
            return float(page.evaluate("first"))

        return figures(page, clock, show)


def in_lab(browser: Browser, clock: str, server: Any, path: Path) -> Figures:
    """From the command to open the file, in a JupyterLab that has shown no view yet."""
    shutil.copy(path, server.root)
    with browser.new_context(viewport=VIEWPORT) as context:
        context.add_init_script(WATCH)
        page = context.new_page()
        pkgutil.resolve_name("tests.browser.lab:Lab")(page, server)
        page.locator(".jp-LauncherCard").first.wait_for()
        page.wait_for_timeout(1000)  # for JupyterLab's own start to end
        return figures(page, clock, lambda: page.evaluate(OPEN, path.name))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="openings of each report")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the reports for next time")
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="for the longest task")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if chromium is None:
        parser.error("This needs Chromium on PATH. On Debian: apt install chromium")

    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        counts = write_reports(folder)
        serve = pkgutil.resolve_name("tests.browser.lab:serve")
        with serve(Path(scratch)) as server, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            print(f"Chromium {browser.version}, {platform.machine()}, {os.cpu_count()} CPUs\n")
            hosts = {
                "Standalone page": lambda path: in_page(browser, options.clock, path),
                "`.irx` tab": lambda path: in_lab(browser, options.clock, server, path),
            }
            return compare(
                hosts, [folder / f"{size}.irx" for size in SIZES], counts, options.rounds
            )


def compare(hosts: dict[str, Any], paths: list[Path], counts: list[int], rounds: int) -> int:
    sizes = " | ".join(f"{count:,} nodes (ms)" for count in counts)
    print(f"| Host | {sizes} | Ratio | Longest task, opening (ms) | In use (ms) |")
    print("|---|--:|--:|--:|--:|--:|")
    missed = False
    for name, measure in hosts.items():
        # In turns, so that a change in the machine's load falls on both.
        turns = [[measure(path) for path in paths] for _ in range(rounds)]
        (small, *_), (large, opening, using) = (
            map(statistics.median, zip(*runs, strict=True)) for runs in zip(*turns, strict=True)
        )
        row = f"{small:.0f} | {large:.0f} | {large / small:.2f} | {opening:.0f} | {using:.0f}"
        print(f"| {name} | {row} |", flush=True)
        missed |= large > TARGET * small or max(opening, using) > FROZEN_MS
    print(f"\nLoad average {os.getloadavg()[1]:.1f}.", end=" ")
    print(f"Targets of {TARGET} times and {FROZEN_MS} ms: {'missed' if missed else 'met'}.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
