"""The caller's model and tensors are never changed."""

import copy
import threading

import pytest
import torch

import explorer

SHARED = torch.zeros(3)


class Stateful(torch.nn.Module):
    def __init__(self, *, exportable):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(3)
        self.register_buffer("cache", torch.zeros(2, 3))
        self.calls = []
        self.exportable = exportable

    def forward(self, x):
        self.calls.append(1)
        x[:, 0] = 0
        self.cache[1] = x[1]
        if not self.exportable and x.sum() > 0:
            x += 1
        return self.norm(x)[0]


@pytest.mark.parametrize("exportable", [True, False])
@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: lambda x: m(x)], ids=["module", "closure"])
def test_model_and_inputs_stay_as_they_were(exportable, wrap):
    model, x = Stateful(exportable=exportable), torch.rand(4, 3)
    model.lock = threading.Lock()  # cannot be copied
    state, before = copy.deepcopy(model.state_dict()), x.clone()
    random_state = torch.get_rng_state()

    report = explorer.explore(wrap(model), x)

    assert any(node.values for node in report.report.nodes)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(x, before)
    assert (x._version, model.calls, model.training) == (0, [], True)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_global_tensor_that_a_module_writes_is_restored():
    class Writer(torch.nn.Module):
        def forward(self, x):
            SHARED[0] = x[1]
            return SHARED + x

    report = explorer.explore(Writer(), torch.rand(3))

    assert len(report.ops) > 0
    assert SHARED.tolist() == [0, 0, 0]


def test_an_input_in_an_autograd_graph_can_still_be_differentiated():
    leaf = torch.rand(3, requires_grad=True)
    x = leaf.exp()

    assert explorer.explore(lambda x: x[1:], x).report.summary.state == "ok"
    x.sum().backward()
    assert torch.equal(leaf.grad, x)
