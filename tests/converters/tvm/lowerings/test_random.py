"""Seeded random reads and writes. `long_run.py` takes more of them."""

from collections import Counter

import pytest

from tests.converters.tvm.lowerings import random_programs

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.corpus) for n in (20, 40))]
)
def test_a_module_built_once_agrees_with_pytorch_on_other_inputs(first):
    outcomes = sum(map(random_programs.check, range(first, first + 20)), Counter())

    assert outcomes["matches"] > 40  # or too few of the other inputs were compared
    assert outcomes["both raise"] > 0
