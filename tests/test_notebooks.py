"""The notebooks run from top to bottom, and what their prose says comes true."""

import ast
import json
import re
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient

import explorer
from explorer.report import irx
from explorer.views.widget import REPORT_MIME

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"
COURSE = ["02_basic_indexing", "03_integer_tensors", "04_masks", "05_writes"]
STEP, INTEGERS, TWO_AXES, COMPUTED, MASKED_WRITE = [
    "07_a_slice_loses_its_step",
    "08_a_mask_read_as_integers",
    "09_a_mask_of_two_axes",
    "10_a_computed_index",
    "11_a_masked_write_in_core_ml",
]


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


@pytest.fixture(scope="module")
def kernel():
    """One for all notebooks: importing torch and starting a worker cost more than their cells."""
    client = NotebookClient(nbformat.v4.new_notebook(), timeout=600)
    with client.setup_kernel():
        yield client


def run_cells(kernel, cells, folder):
    """Each code cell's outputs, by the cell's id. No variable is left from an earlier notebook."""
    start = nbformat.v4.new_code_cell(f"import os\nos.chdir({str(folder)!r})\n%reset -f")
    kernel.nb = nbformat.v4.new_notebook(cells=[start, *cells])
    for number, cell in enumerate(kernel.nb.cells):
        kernel.execute_cell(cell, number)
    return {cell.id: cell.outputs for cell in kernel.nb.cells[1:] if cell.cell_type == "code"}


@pytest.fixture
def execute(kernel, tmp_path):
    """Runs a notebook in `tmp_path`, where it finds no environment with an older converter."""
    return lambda name, more_cells=(): run_cells(kernel, [*read(name).cells, *more_cells], tmp_path)


def printed(outputs, stream="stdout"):
    return "".join(output.text for output in outputs if output.get("name") == stream)


def shown(outputs):
    return irx.from_json(json.loads(json.dumps(outputs[-1].data[REPORT_MIME])))


def faults(report):
    return [(finding.kind, finding.source.expression) for finding in report.findings]


def test_notebooks_are_committed_without_outputs():
    notebooks = [nbformat.read(path, as_version=4) for path in NOTEBOOKS.glob("*.ipynb")]
    cells = [cell for notebook in notebooks for cell in notebook.cells]
    assert cells
    assert not [cell.id for cell in cells if cell.get("outputs") or cell.get("execution_count")]


@pytest.mark.usefixtures("fresh_view")
def test_the_tour(execute, tmp_path):
    cells = execute("00_tour")
    assert not any(printed(outputs, "stderr") for outputs in cells.values())
    report = shown(cells["explore"])
    assert faults(report) == [
        ("shape", "x[:, p, q]"),
        ("value", "x[:, :, -1]"),
        ("convert", "x[mask]"),
    ]
    assert {"image/svg+xml", "text/plain"} <= set(cells["explore"][-1].data)
    assert "(2, 3, 3)" in cells["ops"][-1].data["text/plain"]
    assert "Not checked" in printed(cells["unchecked"])

    replay = shown(cells["replay"])
    (finding,) = replay.findings
    assert (str(finding.expected), str(finding.actual)) == ("(?, 1, 3798)", "(?, 2, 5033, 1, 3798)")
    assert {node.status for node in replay.nodes if "squeeze" in node.op} == {"downstream"}

    assert irx.read(tmp_path / "tour.irx") == report
    assert "x[mask]" in (tmp_path / "tour.html").read_text(encoding="utf-8")


def test_debugging_a_conversion(execute):
    cells = execute("01_debugging_a_conversion")
    pairing = ("shape", "log_probs[:, positions, targets]")
    before = shown(cells["find"])
    assert faults(before) == [pairing, ("value", "hidden[:, -1]")]
    assert (before.findings[0].expected, before.findings[0].actual) == ((4, 6), (4, 6, 6))
    assert 'mode="fast"' in before.ir_text

    def wrong_before(cell):
        return [(row.expression, row.change) for row in shown(cells[cell]).rows if row.a.findings]

    assert wrong_before("compare") == [(pairing[1], "fixed"), ("hidden[:, -1]", "fixed")]
    assert shown(cells["compare"]).b.report.summary.state == "ok"
    assert {"image/svg+xml", "text/plain"} <= set(cells["compare"][-1].data)
    assert cells["table"][-1].data["text/plain"].count("fixed") == 2
    assert printed(cells["verify"]) == printed(cells["to-relax"]) == "TVM matches PyTorch.\n"
    assert wrong_before("lowering") == [(pairing[1], "still wrong"), ("hidden[:, -1]", "fixed")]


def test_a_real_model(execute):
    cells = execute("12_a_real_model")
    before = shown(cells["find"])
    assert faults(before) == [
        ("dtype", "(position_diff != 1).cumsum(-1)"),
        ("capture", "x.view(-1, x.size(-1))"),
        ("value", "self.gpt(tokens, use_cache=False).logits[:, -1]"),
    ]
    assert len({finding.file for finding in before.findings}) == 3
    assert [entry.what for entry in before.unchecked] == ["the whole program"]
    assert shown(cells["mend"]).summary.state == "ok"
    assert printed(cells["verify"]) == "TVM matches PyTorch at each step.\n"


def test_links_between_notebooks_lead_somewhere():
    links = {
        path.stem: set(re.findall(r"\]\((\w+)\.ipynb\)", path.read_text(encoding="utf-8")))
        for path in NOTEBOOKS.glob("*.ipynb")
    }
    assert set().union(*links.values()) == set(links)
    assert set(COURSE) <= links["00_tour"]


def test_the_readme_lists_every_notebook():
    readme = (NOTEBOOKS.parent / "README.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\]\(notebooks/(\w+)\.ipynb\)", readme))
    assert listed == {path.stem for path in NOTEBOOKS.glob("*.ipynb")}


def lessons(name):
    """(cell, expression, operands) for each cell that calls `explain`."""
    for cell in read(name).cells:
        if cell.cell_type == "code" and "explain(" in cell.source:
            calls = [node for node in ast.walk(ast.parse(cell.source)) if type(node) is ast.Call]
            (call,) = [call for call in calls if ast.unparse(call.func) == "explain"]
            operands = {given.arg: ast.literal_eval(given.value) for given in call.keywords}
            yield cell, ast.literal_eval(call.args[0]), operands


def is_exercise(cell):
    return cell.source.endswith(".check(...)")


def in_pytorch(expression, operands, mask=True):
    """The result of a read, or x after a write, and all the operands."""

    def tensor(name, given):
        if isinstance(given, list):
            return torch.tensor(given)
        return torch.full(given, mask) if name == "m" else torch.arange(np.prod(given)).view(given)

    tensors = {name: tensor(name, given) for name, given in operands.items()}
    if isinstance(ast.parse(expression).body[0], ast.Expr):
        return eval(expression, {}, tensors), tensors
    exec(expression, {}, tensors)
    return tensors["x"], tensors


def pytorchs_answer(expression, operands):
    """A size is "?" when it changes with the values of a mask that is given as a shape."""
    try:
        shapes = [in_pytorch(expression, operands, mask)[0].shape for mask in (True, False)]
    except (IndexError, RuntimeError, ValueError):
        return "error"
    return tuple(a if a == b else "?" for a, b in zip(*shapes, strict=True))


def wrong_answers(answer, operands):
    guesses = {"error", (), *(given for given in operands.values() if isinstance(given, tuple))}
    if answer != "error":
        guesses |= {answer[::-1], answer[1:], (*answer, 1), (1, *answer)}
        guesses |= {
            (*answer[:axis], size, *answer[axis + 1 :])
            for axis in range(len(answer))
            for size in (0, 1, 9, "?")
        }
    return guesses - {answer}


def cases(exercises):
    return [
        pytest.param(expression, operands, id=f"{name}-{cell.id}")
        for name in COURSE
        for cell, expression, operands in lessons(name)
        if is_exercise(cell) == exercises
    ]


@pytest.mark.parametrize(("expression", "operands"), cases(exercises=True))
def test_an_exercise_accepts_only_pytorchs_answer(expression, operands):
    exercise, answer = (
        explorer.explain(expression, **operands),
        pytorchs_answer(expression, operands),
    )
    assert exercise.check(answer)
    for guess in wrong_answers(answer, operands):
        feedback = exercise.check(guess)
        assert not feedback
        assert str(exercise.shape or "error") not in repr(feedback)


@pytest.mark.parametrize(("expression", "operands"), cases(exercises=False))
def test_a_lesson_of_the_course_shows_what_pytorch_does(expression, operands):
    lesson, answer = (
        explorer.explain(expression, **operands).lesson,
        pytorchs_answer(expression, operands),
    )
    assert ("error" if lesson.error else lesson.shape) == answer
    if answer == "error" or "?" in answer:
        return
    result, tensors = in_pytorch(expression, operands)
    picture = lesson.picture
    if lesson.action == "read":
        source = tensors[picture.source.name]
        assert lesson.is_view == np.shares_memory(result.numpy(), source.numpy())
    assert picture.result.cells == [str(element) for element in result.flatten().tolist()]


def test_what_the_course_says_without_showing_it():
    x, p = torch.arange(24).reshape(2, 3, 4), torch.tensor([3, 1])
    assert (x[1].shape, x[1:2].shape) == ((3, 4), (1, 3, 4))
    assert torch.equal(x[1], x[1:2][0])
    assert not np.shares_memory(x.flip(0).numpy(), x.numpy())
    assert torch.equal(x[0, :, p], x[0][:, p])
    assert np.array_equal(x.numpy()[0, :, p.numpy()], x[0, :, p].T)
    assert torch.equal(x[0].T[p], torch.nn.functional.embedding(p, x[0].T))
    assert torch.where(x[0, 0] > 1, x, 0).shape == x.shape

    rows = torch.zeros(4, 3, dtype=torch.int64)
    rows[p] = torch.tensor([[-1], [-2]])
    assert rows[p].tolist() == [[-1] * 3, [-2] * 3]
    rows[2:][0] = 5
    assert rows[2].tolist() == [5] * 3

    zeros, repeats, ones = torch.zeros(4), torch.tensor([1, 3, 1, 1]), torch.ones(4)
    for op in zeros.index_add, zeros.scatter_add:
        assert op(0, repeats, ones).tolist() == [0, 3, 0, 1]
    assert not zeros.any()


def take_course(name, execute):
    """Runs a notebook as committed, and then each exercise with a right and a wrong answer."""
    exercises, answered = [], []
    for cell, expression, operands in lessons(name):
        if is_exercise(cell):
            exercises.append(cell.id)
            for id, guess in ("right", pytorchs_answer(expression, operands)), ("wrong", (9, 9)):
                source = f"{cell.source.removesuffix('(...)')}({guess!r})"
                answered.append(nbformat.v4.new_code_cell(source, id=f"{id}-{cell.id}"))
    cells = execute(name, answered)
    assert not any(printed(outputs, "stderr") for outputs in cells.values())
    assert len(exercises) >= 6
    for id in exercises:
        (blank,), (wrong,), (right, lesson) = cells[id], cells[f"wrong-{id}"], cells[f"right-{id}"]
        assert blank.data["text/markdown"].startswith("Not answered yet.")
        assert wrong.data["text/markdown"].startswith("✗")
        assert right.data["text/markdown"].startswith("✓")
        assert {REPORT_MIME, "image/svg+xml"} <= set(lesson.data)
    for cell, expression, _ in lessons(name):
        if not is_exercise(cell):
            assert shown(cells[cell.id]).expression == expression
    return cells


def value(outputs):
    return ast.literal_eval(outputs[-1].data["text/plain"])


def test_basic_indexing(execute):
    cells = take_course("02_basic_indexing", execute)
    assert value(cells["view"]) == [[0, 7, 0, 7]] * 2
    assert shown(cells["step"]).numpy.shape == (4,)
    (finding,) = shown(cells["bug"]).findings
    assert (finding.kind, finding.cause.rule) == ("value", "negative-index-not-wrapped")
    assert explorer.explore(lambda x: x[:, 2], torch.arange(24.0).reshape(2, 3, 4)).ok


def test_integer_tensors(execute):
    cells = take_course("03_integer_tensors", execute)
    assert shown(cells["numpy"]).numpy.shape == (2, 3)
    (finding,) = shown(cells["bug"]).findings
    assert (finding.expected, finding.actual) == ((2, 3), (2, 3, 3))
    assert finding.cause.rule.startswith("outer-product")


def test_masks(execute):
    cells = take_course("04_masks", execute)
    assert value(cells["coordinates"]) == ([0, 0, 1], [0, 2, 1], True)
    assert faults(shown(cells["bug"])) == [("convert", "x[m]")]
    (finding,) = shown(cells["replay"]).findings
    assert (finding.expected, finding.actual) == (("?", 4), ("?", 2, 3, 4))


def test_writes(execute):
    cells = take_course("05_writes", execute)
    assert shown(cells["collision"]).picture.collisions == [1]
    assert value(cells["proof"]) == ([0, 1, 0, 1], [0, 3, 0, 1], [0, 0, 0, 0])
    (finding,) = shown(cells["bug"]).findings
    assert (finding.kind, finding.cause.rule) == ("value", "broadcast-axes-misplaced")
    before = torch.arange(36.0).reshape(2, 2, 3, 3)
    kept = [m.position[:2] for m in finding.values.first if float(m.actual) == before[*m.position]]
    assert kept == [[0, 1]] * 3 + [[1, 0]] * 3


def test_from_python_to_ptx(execute):
    facts = "[(r.record.target, r.matches) for r in (stock, repaired, wrong, right)]"
    more = [nbformat.v4.new_code_cell(facts, id="facts")]
    cells = execute("06_from_python_to_ptx", more)
    assert not any(printed(outputs, "stderr") for outputs in cells.values())
    assert faults(shown(cells["explore"])) == [("value", "hidden[:, -1]")]
    assert 'R.const(-1, "int64"), axis=1, mode="fast"' in printed(cells["relax"])
    assert "hidden[v_ax0, B[()], v_ax1]" in printed(cells["tir"])
    bindings = re.findall(r'\((\d+)\), thread="(.+)"', printed(cells["scheduled"]))
    assert bindings == [("6", "blockIdx.x"), ("1024", "threadIdx.x")]
    assert "98304) + (B_ptr[0] * (int64_t)768)" in printed(cells["cuda"])
    ptx = printed(cells["ptx"])
    assert (ptx.count("ld.global"), ptx.count("st.global")) == (2, 1)
    assert {"%ctaid.x", "%tid.x"} <= set(re.findall(r"%[a-z.]+", ptx))
    assert value(cells["neighbours"]) == (False, True)
    assert "97536" in printed(cells["repair"])
    assert "B_ptr" not in printed(cells["repair"])
    stock, repaired, (best, wrong), (_, right) = value(cells["facts"])
    assert (wrong, right) == (False, True)
    on_gpu = (False, True) if best == "cuda" else (None, None)
    assert (stock[1], repaired[1]) == on_gpu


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
    assert (today.versions["coremltools"], today.findings) == ("9.0", [])
    writes = [node.name for node in today.nodes if "index_put" in node.op]
    assert [lowered(today, write)[-1] for write in writes] == ["scatter_nd"] * 2
    if sys.platform != "darwin":
        assert set(writes) <= {entry.node for entry in today.unchecked}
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
