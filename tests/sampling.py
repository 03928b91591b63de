"""Chooses the gallery programs that CI runs. `make test-corpus` runs the rest."""

import pytest

from explorer import gallery


def gallery_cases(sample):
    """Every program's name, as parameters."""
    marks = {name: () if name in sample else pytest.mark.corpus for name in gallery.names()}
    return [pytest.param(name, marks=marks[name]) for name in marks]
