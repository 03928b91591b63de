import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch

import explorer


def rules(lesson):
    return [step.rule for step in lesson.steps]


def position(grid, cell):
    return list(itertools.product(*grid.shown))[cell]


def test_an_axis_keeps_its_colour_while_the_broadcast_axis_moves_to_the_front():
    lesson = explorer.explain("x[:, p, :, q]", x=(2, 4, 6, 5), p=[0, 3, 1], q=[4, 2, 2])

    colours = {step.rule: [axis.colour for axis in step.axes] for step in lesson.steps}
    assert lesson.shape == (3, 2, 6)
    assert lesson.origins.dtype == torch.int64
    assert (colours["start"], colours["broadcast"], colours["separated"]) == (
        [0, 1, 2, 3],
        [0, 4, 2],
        [4, 0, 2],
    )
    assert rules(lesson)[-1] == "copy"


def test_a_link_leads_to_the_source_cell_and_the_entries_that_chose_it():
    p, q = np.array([[0], [3]]), torch.tensor([4, -1, 2])
    picture = explorer.explain("x[p, 1:, q]", x=(4, 3, 5), p=p, q=q).lesson.picture

    assert len(picture.links) == 2 * 3 * 2
    for link in picture.links:
        i, j, k = position(picture.result, link.result)
        assert position(picture.source, link.source) == (p[i, 0], 1 + k, q[j] % 5)
        chosen = [position(picture.indices[grid], cell) for grid, cell in link.entries]
        assert chosen == [(i, 0), (j,)]


def test_numpys_other_answer_is_shown():
    lesson = explorer.explain("x[0, :, idx]", x=(2, 4, 5), idx=[0, 3, 1])

    assert (lesson.shape, lesson.lesson.numpy.shape) == ((4, 3), (3, 4))
    assert "counts the integer `0`" in lesson.lesson.numpy.text


def test_a_write_marks_collisions():
    lesson = explorer.explain("x[p] = v", x=[10, 20, 30], p=[2, 0, 2], v=[7, 8, 9])
    picture = lesson.lesson.picture

    assert (picture.source.cells, picture.result.cells) == (["10", "20", "30"], ["8", "20", "9"])
    assert picture.collisions == [2]
    assert [(link.result, link.value) for link in picture.links] == [(0, 1), (2, 0), (2, 2)]
    assert (lesson.targets.tolist(), lesson.origins.tolist()) == ([2, 0, 2], [-1, 1, -1])
    assert "repeated-target" in rules(lesson)


@pytest.mark.parametrize(
    ("expression", "after"),
    [("x[p] += v", ["0", "1+v1"]), ("x.index_put((p,), v, accumulate=True)", ["0", "1+v0+v1"])],
)
def test_only_accumulating_counts_repeats(expression, after):
    assert (
        explorer.explain(expression, x=(2,), p=[1, 1], v=(2,)).lesson.picture.result.cells == after
    )


def test_a_huge_tensor_is_explained_without_being_allocated():
    mask = torch.arange(5033).reshape(1, -1) % 3 == 0
    lesson = explorer.explain("x[m]", x=(1, 5033, 10**6, 3798), m=mask)
    picture = lesson.lesson.picture

    assert lesson.shape == (1678, 10**6, 3798)
    assert "data-dependent" in rules(lesson)
    assert max(len(grid.cells) for grid in (picture.source, picture.result)) <= 288
    assert position(picture.source, picture.links[-1].source) == (0, 5031, 10**6 - 1, 3797)
    with pytest.raises(explorer.ExplorerError, match="would not fit in memory"):
        _ = lesson.origins


def test_shapes_alone_are_enough():
    lesson = explorer.explain("x[m]", x=(1, 5033, 1, 3798), m=(1, 5033))

    assert str(lesson.shape) == "(?, 1, 3798)"
    assert lesson.lesson.picture.indices[0].made_up
    with pytest.raises(explorer.ExplorerError, match="only a shape was given"):
        _ = lesson.origins


@pytest.mark.parametrize(
    ("expression", "shape"), [("x[m, k]", (4,)), ("x[k, k]", (4,)), ("x[m] = v", (9, 2))]
)
def test_example_values_are_made_to_fit(expression, shape):
    assert explorer.explain(expression, x=(9, 2), m=(9,), k=(4,), v=(4, 2)).shape == shape


@pytest.mark.parametrize(
    ("operand", "message"),
    [((2, -1), "read as a shape"), ([[1], [1, 2]], "rows differ"), ("ab", "must be a tensor")],
)
def test_bad_operands(operand, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.explain("x[0]", x=operand)


@pytest.mark.parametrize("expression", ["x[0, :, p]", "x[:, p] += 1", "x[9]"])
def test_a_saved_lesson_opens_whole(tmp_path, expression):
    lesson = explorer.explain(expression, x=(2, 4, 5), p=[0, 3, 3])
    lesson.save(tmp_path / "a.irx")

    assert explorer.load(tmp_path / "a.irx").lesson == lesson.lesson


def test_a_lesson_needs_no_torch():
    script = "import sys, explorer; explorer.explain('x[0]', x=(2,)); print('torch' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("x[torch.where(m)]", "(?, 4)"),
        ("x[p[m]]", "(?, 4)"),
        ("x[m.nonzero()]", "(?, 1, 4)"),
        ("x[m, p[:, None]]", "(3, ?)"),
    ],
)
def test_a_count_of_example_values_is_not_given_as_a_size(expression, shape):
    assert str(explorer.explain(expression, x=(3, 4), m=(3,), p=[0, 1, 2]).shape) == shape


def test_a_slice_bound_is_never_made_up():
    with pytest.raises(explorer.ExplorerError, match="give it as a number"):
        explorer.explain("x[::s]", x=(10,), s=())


@pytest.mark.parametrize(
    "x",
    [
        torch.zeros(1, dtype=torch.bfloat16).expand(10**6, 10**6),
        torch.zeros(2, 3, dtype=torch.float8_e5m2),
        torch.zeros(2, 3, requires_grad=True),
    ],
    ids=["expanded", "float8", "grad"],
)
def test_any_tensor_can_be_the_source(x):
    assert explorer.explain("x[i]", x=x, i=np.uint8(1)).shape == x.shape[1:]


def test_a_write_into_a_huge_tensor_is_drawn():
    picture = explorer.explain("x[1:, p] = -1", x=(10**9, 5), p=[4, 0]).lesson.picture

    written = {position(picture.result, link.result) for link in picture.links}
    assert written == set(itertools.product(picture.result.shown[0][1:], [0, 4]))
