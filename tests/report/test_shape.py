import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.report.shape import Shape, align


@pytest.mark.parametrize(
    ("dims", "text"),
    [((), "()"), ((3,), "(3,)"), (("?", 1, 3798), "(?, 1, 3798)"), (("2*n", None), "(2*n, _)")],
)
def test_text(dims, text):
    assert str(Shape(dims)) == text


def test_missing_axes_are_marked_on_the_side_that_has_them():
    pairs = align(Shape((2, 7, 3)), Shape((2, 3)))

    assert [(p.expected, p.actual, p.differs) for p in pairs] == [
        (0, 0, False),
        (1, None, True),
        (2, 1, False),
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=7))
def test_only_inserted_axes_are_marked(axes):
    long, short = Shape(size for size, _ in axes), Shape(size for size, kept in axes if kept)

    pairs = align(short, long)

    assert [pair.actual for pair in pairs] == list(range(len(long)))
    assert [long[pair.actual] for pair in pairs if not pair.differs] == list(short)


def test_axes_that_agree_share_a_column_though_both_shapes_have_others():
    pairs = align(Shape((7, 2, 6)), Shape((2, 7, 6, 7)))

    assert sum(not pair.differs for pair in pairs) == 2
    assert (2, 2) in [(pair.expected, pair.actual) for pair in pairs]
