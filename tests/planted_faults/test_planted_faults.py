"""A sample of the planted faults. `python -m tests.planted_faults` runs them all."""

import contextlib

import pytest

from tests.planted_faults import harness

PROGRAMS = "slice_step", "rows", "gather", "put_slice", "put_columns", "index_fill+sizes"
IN_CORE_ML = "rows", "gather", "put_slice", "scatter_add", "tied"  # it converts not all of those


@pytest.fixture(scope="module")
def runtime():
    with contextlib.closing(harness.Runtime()) as runtime:
        yield runtime


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("target", "name"),
    [(t, name) for t in harness.TARGETS for name in (IN_CORE_ML if "coreml" in t else PROGRAMS)],
)
def test_an_alteration_is_found_on_its_op_and_the_unaltered_file_is_ok(target, name, runtime):
    trials = [*harness.trials(target, name, runtime)]

    assert len(trials) > 1
    assert [trial for trial in trials if not trial.is_as_it_should_be] == []
