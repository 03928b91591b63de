"""Each upstream bug's notebook shows the fault, the cause and the repair that it describes."""

import re
from pathlib import Path

import pytest

from tests.notebooks.cells import faults, printed, read, run_cells, shown, value

STEP, INTEGERS, TWO_AXES, COMPUTED, MASKED_WRITE = [
    "07_a_slice_loses_its_step",
    "08_a_mask_read_as_integers",
    "09_a_mask_of_two_axes",
    "10_a_computed_index",
    "11_a_masked_write_in_core_ml",
]


def said(outputs):
    """What a cell printed, without the line breaks that depend on the width."""
    return " ".join(printed(outputs).split())


def matches_pytorch(outputs):
    return bool(re.search(r"✓ The program .*match(es)? PyTorch", printed(outputs)))


def skipped(cells):
    """The cells that say how to build the environment that they miss."""
    assert not any(printed(outputs, "stderr") for outputs in cells.values())
    words = re.compile(r"^Skipped: there is no .* make old-environments$", re.MULTILINE)
    return [id for id, outputs in cells.items() if words.search(printed(outputs))]


def wrong_shapes(report):
    assert {finding.kind for finding in report.findings} == {"shape"}
    return [(str(f.expected), str(f.actual), f.cause.rule) for f in report.findings]


def lowered(report, node):
    return [binding.op for binding in report.bindings if binding.node == node]


def repairs(outputs):
    comparison = shown(outputs)
    assert comparison.b.report.summary.state == "ok"
    return [(row.expression, row.change) for row in comparison.rows]


TAKE_REFUSES = "Take op requires the input indices to have integer dtype"


@pytest.mark.corpus
def test_a_slice_loses_its_step(execute):
    cells = execute(STEP)
    assert skipped(cells) == ["relay"]
    assert value(cells["program"]) == [[3, 7]]
    replay = shown(cells["replay"])
    assert replay.lowerings.replay
    assert wrong_shapes(replay) == [
        ("(1, 2)", "(1, 4)", "step-ignored"),
        ("(1, 2)", "(1, 3)", "step-ignored"),
    ]
    assert [node.status for node in replay.nodes if node.name == "add"] == ["downstream"]
    assert all("So would: step on another axis" in f.cause.evidence for f in replay.findings)
    assert said(cells["cause"]) == (
        "(4,) matches PyTorch "
        "(1, 4) does not: (1, 4) for (1, 2): Step ignored (1, 3) for (1, 2): Step ignored "
        "(6, 4) does not: (3, 4) for (6, 2): Step on another axis "
        "(3, 3) for (6, 2): Step on another axis"
    )
    assert matches_pytorch(cells["today"])


@pytest.mark.live_bug
def test_a_mask_read_as_integers(execute):
    cells = execute(INTEGERS)
    assert skipped(cells) == ["relay", "uint8"]
    assert (value(cells["program"]), value(cells["cause"])) == ([1, 2], [2, 2, 1])
    replay = shown(cells["replay"])
    assert replay.lowerings.replay
    assert wrong_shapes(replay) == [("(?,)", "(3,)", "mask-as-integers")]
    assert TAKE_REFUSES in said(cells["today"])
    assert repairs(cells["repair"]) == [("x[0, mask]", "same"), ("x[0, mask]", "fixed")]
    assert said(cells["probe"]) == "✓ No latent finding Tried masks of zeros; masks of ones."


@pytest.mark.live_bug
def test_a_mask_of_two_axes(execute):
    cells = execute(TWO_AXES)
    assert skipped(cells) == ["relay", "flat"]
    hits, shape = value(cells["program"])
    assert shape == (hits, 1, 3798)
    replay = shown(cells["replay"])
    assert replay.lowerings.replay
    assert wrong_shapes(replay) == [
        ("(?, 1, 3798)", "(?, 2, 5033, 1, 3798)", "mask-coordinates-as-index")
    ]
    assert [str(b.types[0].shape) for b in replay.bindings if b.op == "squeeze"] == ["(?, 2)"]
    readings, gigabytes, _ = said(cells["cause"]).rsplit(maxsplit=2)
    assert readings == (
        f"coordinates: ({hits}, 2) by column: {shape} True as one index: ({hits}, 2, 5033, 1, 3798)"
    )
    assert int(gigabytes) > 500
    assert "Same in PyTorch: True" in said(cells["flat"])
    assert TAKE_REFUSES in said(cells["today"])
    assert "refuses a read through a mask of rank 1" in said(cells["reduce"])
    script = printed(cells["reproducer"])
    assert set(re.findall(r"^(?:import|from) (\w+)", script, re.MULTILINE)) == {"torch", "tvm"}
    assert "from_exported_program(" in script
    assert "5033" not in script
    assert repairs(cells["repair"]) == [("scores[valid]", "fixed")]
    (index,) = [node for node in shown(cells["repair"]).b.report.nodes if node.indexing]
    assert str(index.actual[0].shape) == "(?, 1, 3798)"


@pytest.mark.live_bug
@pytest.mark.corpus
def test_a_computed_index(execute):
    cells = execute(COMPUTED)
    assert not skipped(cells)
    assert value(cells["program"]) == (1, 1, 1280)
    assert said(cells["replay"]).startswith("hidden[:, tokens.argmax(dim=-1), :] ")
    assert said(cells["replay"]).endswith("Replay: cannot slice by [:, a tensor]")
    today = shown(cells["today"])
    assert (today.converter.name, today.summary.state) == ("tvm-fx", "ok")
    assert lowered(today, "getitem") == ["take", "strided_slice", "reshape"]
    assert said(cells["batch"]).startswith("pool: (2, 2, 1280) pool_each: (2, 1280) ✗")
    assert "Multiple tensors as index not yet supported" in said(cells["batch"])
    assert matches_pytorch(cells["negative"])
    for words in "1 latent finding", "position = [-1]", "TVM reads outside its buffer":
        assert words in said(cells["negative"])
    assert repairs(cells["repair"]) == [
        ("hidden[torch.arange(hidden.shape[0]), tokens.argmax(dim=-1)]", "same"),
        ("hidden[:, position, :]", "fixed"),
    ]


def test_a_masked_write_in_core_ml(execute):
    cells = execute(MASKED_WRITE)
    assert skipped(cells) == ["old", "same-shape", "repair"]
    assert value(cells["program"]) == [[[2, 2], [1, 1], [2, 2]]]
    assert shown(cells["lesson"]).picture.result.cells == ["-1", "-1", "2", "3", "-1", "-1"]
    today = shown(cells["today"])
    assert today.versions["coremltools"] == "9.0"
    assert [(f.kind, f.op) for f in today.findings] == [("run", "aten.view.default")]
    writes = [node.name for node in today.nodes if "index_put" in node.op]
    assert [lowered(today, write)[-1] for write in writes] == ["scatter_nd"] * 2
    assert [str(b.types[0].shape) for b in today.bindings if b.op == "reshape"] == ["(2,)"]
    recorded, error = printed(cells["trace"]).splitlines()
    assert re.fullmatch(r"\w+ = torch.view\(\w+, \[2\]\)", recorded)
    assert error == "RuntimeError: shape '[2]' is invalid for input of size 4"
    assert value(cells["rewrite"]) == 27
    assert said(cells["repair"]).startswith("coremltools 9.0: 0 findings, 0 unchecked")


@pytest.fixture(scope="module")
def execute_in_clone(kernel, old_python, tmp_path_factory):
    """Runs a notebook's program and some more cells, beside `.envs` as in a clone."""
    clone = tmp_path_factory.mktemp("clone")
    (clone / "notebooks").mkdir()
    (clone / ".envs").mkdir()
    for name in "relay-0.19", "coremltools-7.1":
        (clone / ".envs" / name).symlink_to(Path(old_python(name)).parents[1])

    def execute(name, *ids):
        cells = [cell for cell in read(name).cells if cell.id in ("program", *ids)]
        return run_cells(kernel, cells, clone / "notebooks")

    return execute


def test_relay_has_a_step_for_each_axis(execute_in_clone):
    cells = execute_in_clone(STEP, "relay")
    assert matches_pytorch(cells["relay"])
    assert "TVM 0.19" in said(cells["relay"])
    assert said(cells["relay"]).count("strides=[1, 2]") == 2


def test_relay_reads_only_bool_as_a_mask(execute_in_clone):
    cells = execute_in_clone(INTEGERS, "relay", "uint8")
    assert matches_pytorch(cells["relay"])
    listed = re.search(r"(%\d) = argwhere\(%mask\) /\* ty=Tensor\[\(\?, 1\)", said(cells["relay"]))
    assert f"squeeze({listed[1]}, axis=[1])" in said(cells["relay"])
    live = shown(cells["uint8"])
    assert live.versions["TVM"].startswith("0.19")
    assert not live.lowerings.replay
    assert wrong_shapes(live) == [("(2,)", "(3,)", "mask-as-integers")]


def test_relay_takes_a_mask_of_two_axes_only_when_flattened(execute_in_clone):
    cells = execute_in_clone(TWO_AXES, "relay", "flat")
    assert "(2 vs. 1) : cannot squeeze axis" in said(cells["relay"])
    assert matches_pytorch(cells["flat"])
    assert all("TVM 0.19" in said(cells[id]) for id in ("relay", "flat"))


def test_coremltools_7_1_wants_a_mask_of_the_whole_shape(execute_in_clone):
    cells = execute_in_clone(MASKED_WRITE, "old", "same-shape", "rewrite", "repair")
    old = shown(cells["old"])
    assert old.versions["coremltools"] == "7.1"
    assert faults(old) == [("convert", f"points[labels == {label}] = …") for label in (0, 1)]
    for finding in old.findings:
        assert "AssertionError: indices shape must equal to input shape" in finding.message
        assert "the data has shape (1, 3, 2) and the mask (1, 3)" in finding.message
    assert said(cells["same-shape"]) == "Findings: []"
    assert printed(cells["repair"]).splitlines() == [
        f"coremltools {version}: 0 findings, 0 unchecked" for version in ("9.0", "7.1")
    ]
