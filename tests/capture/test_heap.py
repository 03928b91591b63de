"""`tests/worker/test_endurance.py` shows the effect in a real kernel."""

import gc

import pytest
import torch
from torch.multiprocessing.reductions import StorageWeakRef

import explorer
from explorer.worker import system


@pytest.fixture
def no_automatic_collections():
    gc.collect()
    system.trim_heap()  # or the models could fit in what earlier tests have freed
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    yield
    gc.set_threshold(*thresholds)


@pytest.mark.usefixtures("no_automatic_collections")
def test_the_weights_of_discarded_models_do_not_pile_up():
    weights = []
    for _ in range(6):
        model = torch.nn.Embedding(4000, 4000)
        weights.append(StorageWeakRef(model.weight.untyped_storage()))
        explorer.explore(model, torch.tensor([0]), check="shapes")

    assert sum(not each.expired() for each in weights) <= 3
