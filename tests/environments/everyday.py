"""What a user does besides exploring. It runs in the environment that is being tested."""

import importlib
import pkgutil
import tempfile
from pathlib import Path

import torch

import explorer
from explorer import gallery

SHARED = torch.zeros(6)


def branching(x):
    return torch.cond(x.sum() > 0, lambda x: x * 2, lambda x: x + 1, (x,))


def writing(x):
    return x + SHARED.add_(1)


def main(folder):
    for module in pkgutil.walk_packages(explorer.__path__, "explorer."):
        # A converter's hooks load only in a worker, and only where they fit.
        if not module.name.startswith(("explorer.converters.", "explorer.__main__")):
            importlib.import_module(module.name)

    x = torch.arange(6.0)
    assert (branched := explorer.explore(branching, x)).ok, branched
    explorer.explore(writing, x)
    assert not SHARED.any()

    assert "main" in explorer.to_relax(lambda x: x[x > 2], x).script()

    options = {"dynamo": False, "opset_version": 17}
    legacy = explorer.explore(*gallery.build("pair_negative"), converter="onnx", options=options)
    assert [finding.kind for finding in legacy.findings] == ["value"]
    assert "Gather" in legacy.report.ir_text

    report = explorer.explore(lambda x: x.view(2, 3)[:, -1], x)
    assert [finding.kind for finding in report.findings] == ["value"]
    for name in "report.svg", "report.html", "report.irx", "issue.md":
        report.save(folder / name)
    assert explorer.load(folder / "report.irx").findings == report.findings
    (folder / "report.irx").write_text("{")
    try:
        explorer.load(folder / "report.irx")
    except explorer.ExplorerError:
        print("done")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
