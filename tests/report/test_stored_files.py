"""Files as release 0.1.0 wrote them. They are never regenerated: later releases open them."""

import json
from pathlib import Path

import pytest

import explorer
from explorer.apps.playground.playground import PLAYGROUND_MIME
from explorer.render.outputs import REPORT_MIME
from explorer.report import irx, packing

VERSION_1 = Path(__file__).parent / "version_1"


def within(stored, loaded):
    """Whether all that was stored is still there. A later release may have added fields."""
    if isinstance(stored, dict):
        return all(key in loaded and within(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(loaded) and all(map(within, stored, loaded))
    return stored == loaded


@pytest.mark.parametrize(
    "name", ["report.irx", "report_with_run.irx", "lesson.irx", "comparison.irx", "survey.irx"]
)
def test_version_1_opens_whole(name):
    stored = json.loads((VERSION_1 / name).read_bytes())
    del stored["version"]

    assert within(stored, irx.to_json(irx.read(VERSION_1 / name)))


def test_a_packed_output_opens_whole_with_its_run():
    stored = json.loads((VERSION_1 / "report_with_run.irx").read_bytes())

    assert within(stored, irx.to_json(irx.read(VERSION_1 / "packed.irx")))


def test_version_1_keeps_its_meaning():
    (finding,) = explorer.load(VERSION_1 / "report.irx").findings

    assert (finding.kind, finding.cause.rule) == ("value", "negative-index-not-wrapped")
    assert explorer.load(VERSION_1 / "lesson.irx").lesson.numpy.shape == (3, 2)


def test_a_version_1_run_keeps_its_meaning():
    run = explorer.load(VERSION_1 / "report_with_run.irx").report.run

    assert (run.node, run.target, run.matches, run.values.differing) == (
        "select",
        "opencl",
        False,
        3,
    )
    assert run.kernels[0].launches[0].block == (256, 1, 1)
    assert explorer.load(VERSION_1 / "report.irx").report.run is None


def test_a_version_1_comparison_keeps_its_meaning():
    ops = explorer.load(VERSION_1 / "comparison.irx").ops

    assert list(ops.change) == ["fixed", "not known", "still wrong"]
    assert list(ops.status_a) == ["finding", "downstream", "finding"]


def test_a_version_1_survey_keeps_its_meaning():
    survey = explorer.load(VERSION_1 / "survey.irx")

    assert survey.loc["put_columns"].to_dict() == {"tvm": "ok", "coreml": "wrong values"}
    report = survey.report("put_columns", "coreml").report
    assert (report.graph, report.runs_kernels) == ("TorchScript", False)
    assert [finding.node for finding in report.findings] == ["index_put"]


def test_every_output_of_a_saved_notebook_opens_whole():
    cells = json.loads((VERSION_1 / "notebook.ipynb").read_bytes())["cells"]
    *saved, playground = (cell["outputs"][-1]["data"] for cell in cells)
    outputs = [data[REPORT_MIME] for data in saved]
    outputs.append(playground[PLAYGROUND_MIME]["sheet"]["lesson"])
    kinds = ["report", "report", "lesson", "comparison", "survey", "packed", "lesson"]
    assert [output["kind"] for output in outputs] == kinds

    for output in outputs:
        stored = packing.unpack(output["data"], dict, "") if "data" in output else output
        assert within(stored, irx.to_json(irx.from_json(output)))
