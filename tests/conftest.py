"""What every folder of tests shares: real reports, and the rules of a test run."""

import contextlib
import ctypes
import dataclasses
import shutil
from pathlib import Path

import pytest

import explorer
from explorer import gallery
from explorer.report.model import Unchecked
from tests import sampling

ROOT = Path(__file__).parent.parent


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="count a skipped test as failed")
    parser.addoption(
        "--share",
        type=int,
        choices=range(sampling.SHARES),
        metavar="N",
        help="take that share of the slow tests, in place of the commit's",
    )
    parser.addoption("--docs-of", metavar="REVISION", help="run the examples of that commit's docs")


def pytest_configure(config):
    # Each xdist process takes the controller's, in case a commit is made as they start.
    if hasattr(config, "workerinput"):
        config.option.share = config.workerinput["share"]
    elif config.option.share is None:
        config.option.share = sampling.share_of_commit(ROOT)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["share"] = node.config.option.share


def pytest_report_header(config):
    return f"sample of the corpus: --share {config.option.share} (of {sampling.SHARES})"


def _has_nvidia_device():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return not (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) and count.value


@pytest.fixture(scope="session")
def has_nvidia_device():
    return bool(_has_nvidia_device())


@pytest.fixture(scope="session")
def old_python():
    """Gives the interpreter of an environment in `tests/environments`, such as "tvm-0.26"."""

    def find(name):
        assert (ROOT / "tests" / "environments" / f"{name}.txt").exists(), name
        if not (ROOT / ".envs" / name / ".torch").exists():
            pytest.skip(f"The environment {name} is not built. Run: make old-environments")
        return str(ROOT / ".envs" / name / "bin" / "python")

    return find


@pytest.fixture(scope="session")
def python_with():
    """Gives the interpreter of the set of versions around a torch: "2.6", "2.8" or "newest"."""

    def find(release):
        if not (ROOT / ".envs" / f"torch-{release}" / ".ready").exists():
            pytest.skip(f"That environment is not built. Run: make .envs/torch-{release}/.ready")
        return str(ROOT / ".envs" / f"torch-{release}" / "bin" / "python")

    return find


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks, and xdist the groups
def pytest_collection_modifyitems(config, items):
    slow = [item for item in items if item.get_closest_marker("corpus")]
    for item, share in zip(slow, sampling.deal(item.nodeid for item in slow), strict=True):
        if share == config.option.share:
            item.add_marker(pytest.mark.sampled)

    need_gpu = [item for item in items if item.get_closest_marker("gpu")]
    if need_gpu and not _has_nvidia_device():
        config.hook.pytest_deselected(items=need_gpu)
        items[:] = [item for item in items if item not in need_gpu]

    has_chromium = any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    reason = "The browser tests need Chromium on PATH. On Debian: apt install chromium"
    for item in items:
        # One process runs a whole file, and all that share the JupyterLab server.
        shares_lab = {"browser", "server"} <= set(item.fixturenames)
        group = "jupyterlab" if shares_lab else f"{item.path.parent.name}-{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
        if "old_python" in item.fixturenames:
            item.add_marker(pytest.mark.old)
        if "python_with" in item.fixturenames:
            item.add_marker(pytest.mark.versions)
        if hasattr(item, "callspec") and item.callspec.params.get("target") == "opencl":
            item.fixturenames = ["opencl", *item.fixturenames]  # the test's other cases share it
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.skipif(not has_chromium, reason=reason))
            item.fixturenames.insert(0, "fresh_view")


def _forbid_skip(config, report):
    if config.getoption("--forbid-skips") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Skipping is forbidden in this run. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _forbid_skip(item.config, (yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _forbid_skip(collector.config, (yield))


@pytest.fixture(scope="session")
def opencl():
    """Skips without an OpenCL device. A test whose `target` is "opencl" gets it unasked."""
    cl = pytest.importorskip("pyopencl")
    with contextlib.suppress(cl.Error):
        if any(vendor.get_devices() for vendor in cl.get_platforms()):
            return
    pytest.skip("There is no OpenCL device. On Debian: apt install pocl-opencl-icd")


@pytest.fixture(scope="session")
def linker():
    if not any(map(shutil.which, ("g++", "clang++", "c++"))):
        pytest.skip("Exports and remote runs need a C++ compiler. On Debian: apt install g++")


@pytest.fixture(scope="session")
def fresh_view():
    """Fails when the built view is older than its sources, as it can be under a bare `pytest`."""
    folders = [ROOT / "extension" / name for name in ("src", "style", "scripts")]
    sources = [path for folder in folders for path in folder.rglob("*")]
    sources += (ROOT / "explorer" / "report").glob("*.py")
    newest = max(sources, key=lambda path: path.stat().st_mtime)
    for built in "labextension/package.json", "render/static/view.js":
        path = ROOT / "explorer" / built
        if not path.exists() or path.stat().st_mtime < newest.stat().st_mtime:
            pytest.fail(f"{path} is missing or older than {newest}. Run `make install`.")


@pytest.fixture(scope="session")
def faulty_program():
    """A shape, a value and a convert finding, in that order, under `planted.INDEXING`."""
    import torch

    class Faulty(torch.nn.Module):
        def forward(self, x, p, q, m):
            paired = x[:, p, q]
            last = x[:, :, -1]
            masked = x[m]
            return paired, last, masked, x[1:]

    x = torch.arange(40.0).reshape(2, 4, 5)
    p, q, m = torch.tensor([0, 3, 1]), torch.tensor([4, 2, 2]), torch.tensor([True, False])
    return Faulty(), (x, p, q, m)


@pytest.fixture(scope="session")
def faulty_report(faulty_program):
    from tests import planted

    return explorer.explore(*faulty_program, lowerings=planted.INDEXING).report


@pytest.fixture(scope="session")
def repaired_report(faulty_program):
    return explorer.explore(*faulty_program, lowerings="repaired").report


@pytest.fixture(scope="session")
def clean_report():
    return explorer.explore(*gallery.build("slice_step")).report


@pytest.fixture(scope="session")
def replay_report():
    return explorer.explore(*gallery.build("mask_2d_on_4d"), lowerings="replay:mask-squeeze").report


@pytest.fixture(scope="session")
def incomplete_report():
    """No finding, because nothing was run, so nothing may be called right."""
    module, args = gallery.build("int_negative")
    return explorer.explore(module, tuple(x.to("meta") for x in args)).report


@pytest.fixture(scope="session")
def with_user_text(faulty_report):
    """Gives the faulty report with some text wherever a user's program can put its own."""

    def build(text):
        replace = dataclasses.replace
        first = faulty_report.findings[0]
        source = replace(first.source, label=text, text=text, expression=text, columns=(0, 1))
        return replace(
            faulty_report,
            title=text,
            nodes=[replace(node, source=source) for node in faulty_report.nodes],
            findings=[replace(first, message=text, source=source)],
            unchecked=[Unchecked(text, text)],
            notes=[text],
        )

    return build
