"""`tests/worker/test_endurance.py` shows the effect in a real kernel."""

import gc
import weakref

import pytest
import torch

import explorer
from explorer import heap


@pytest.fixture
def no_automatic_collections():
    gc.collect()
    heap._trim()  # or the models could fit in what earlier tests have freed
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    yield
    gc.set_threshold(*thresholds)


@pytest.mark.usefixtures("no_automatic_collections")
def test_discarded_models_do_not_pile_up():
    models = weakref.WeakSet()
    for _ in range(6):
        models.add(model := torch.nn.Embedding(4000, 4000))
        explorer.explore(model, torch.tensor([0]), check="shapes")

    assert len(models) <= 3
