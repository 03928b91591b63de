import sys

import pytest
import torch

from explorer.worker import wire


@pytest.mark.parametrize("constant", [torch.preserve_format, torch.per_tensor_affine, torch.int8])
def test_a_constant_of_torch_does_not_depend_on_the_senders_modules(constant, monkeypatch):
    with monkeypatch.context() as patch:
        # Pickle searches modules in order, and importing multiprocessing lists the script early.
        patch.setattr(sys.modules["builtins"], "torch", torch, raising=False)
        patch.setattr(sys.modules["builtins"], str(constant).split(".")[1], constant, raising=False)
        parts = wire.encode(constant)

    assert wire.decode(parts) is constant
