"""The caller's model and tensors are never changed."""

import collections
import copy
import random
import threading
import types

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


@pytest.mark.parametrize("check", ["shapes", "all"])
def test_tensors_that_are_no_buffers_stay_as_they_were(check):
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.count = torch.zeros(3)

        def forward(self, x):
            SHARED.add_(1)
            self.count.add_(1)
            return x[0] + self.count + SHARED

    model = Counting()
    explorer.explore(model, torch.rand(2, 3), check=check)

    assert model.count.tolist() == SHARED.tolist() == [0, 0, 0]


def test_a_model_reached_through_another_object_keeps_no_fake_tensor():
    class Cached(torch.nn.Module):
        cache = None

        def forward(self, x):
            if self.cache is None:
                self.cache = torch.arange(x.shape[1]).float()
            return (x + self.cache)[1]

    pipeline = types.SimpleNamespace(model=Cached())
    report = explorer.explore(lambda x: pipeline.model(x), torch.rand(2, 3))

    assert report.report.summary.state == "ok"
    assert pipeline.model.cache is None


def test_export_and_the_reference_start_from_the_same_python_state():
    state = types.SimpleNamespace(step=0)

    def program(x):
        state.step += 1
        return x[state.step] + x[random.randrange(50)]

    assert explorer.explore(program, torch.rand(50)).report.summary.state == "ok"
    assert state.step == 0


def test_lazy_layers_get_a_clear_error():
    with pytest.raises(explorer.ExplorerError, match="has lazy layers"):
        explorer.explore(torch.nn.LazyLinear(3), torch.rand(2, 4))


def test_a_registry_that_creates_on_lookup_is_left_alone():
    class Registry(collections.OrderedDict):
        def __getitem__(self, name):
            return super().__getitem__(name)()

    layers = Registry(relu=torch.nn.ReLU)

    assert explorer.explore(lambda x: layers["relu"](x)[0], torch.rand(3)).ok
    assert list(layers.values()) == [torch.nn.ReLU]
