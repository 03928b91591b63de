"""The course's lessons and exercises agree with PyTorch."""

import ast

import nbformat
import numpy as np
import pytest
import torch

import explorer
from explorer.render.outputs import REPORT_MIME
from tests.notebooks.cells import COURSE, faults, printed, read, shown, value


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


@pytest.mark.live_bug
def test_basic_indexing(execute):
    cells = take_course("02_basic_indexing", execute)
    assert value(cells["view"]) == [[0, 7, 0, 7]] * 2
    assert shown(cells["step"]).numpy.shape == (4,)
    (finding,) = shown(cells["bug"]).findings
    assert (finding.kind, finding.cause.rule) == ("value", "negative-index-not-wrapped")
    assert explorer.explore(lambda x: x[:, 2], torch.arange(24.0).reshape(2, 3, 4)).ok


@pytest.mark.live_bug
def test_integer_tensors(execute):
    cells = take_course("03_integer_tensors", execute)
    assert shown(cells["numpy"]).numpy.shape == (2, 3)
    (finding,) = shown(cells["bug"]).findings
    assert (finding.expected, finding.actual) == ((2, 3), (2, 3, 3))
    assert finding.cause.rule.startswith("outer-product")


@pytest.mark.live_bug
def test_masks(execute):
    cells = take_course("04_masks", execute)
    assert value(cells["coordinates"]) == ([0, 0, 1], [0, 2, 1], True)
    assert faults(shown(cells["bug"])) == [("convert", "x[m]")]
    (finding,) = shown(cells["replay"]).findings
    assert (finding.expected, finding.actual) == (("?", 4), ("?", 2, 3, 4))


@pytest.mark.live_bug
def test_writes(execute):
    cells = take_course("05_writes", execute)
    assert shown(cells["collision"]).picture.collisions == [1]
    assert value(cells["proof"]) == ([0, 1, 0, 1], [0, 3, 0, 1], [0, 0, 0, 0])
    (finding,) = shown(cells["bug"]).findings
    assert (finding.kind, finding.cause.rule) == ("value", "broadcast-axes-misplaced")
    before = torch.arange(36.0).reshape(2, 2, 3, 3)
    kept = [
        m.position[:2] for m in finding.values.first if float(m.actual) == before[tuple(m.position)]
    ]
    assert kept == [[0, 1]] * 3 + [[1, 0]] * 3
