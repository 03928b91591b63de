"""The fx and TorchScript captures: in-place writes as data flow, and TorchScript as a program."""

import pytest
import torch
from torch import nn
from torch.utils._pytree import tree_leaves

import explorer
from explorer import gallery
from explorer.capture import fx_graph
from explorer.capture.program import prepare
from explorer.capture.script import capture as script
from tests import planted
from tests.converters import programs


def assigned_twice_through_one_view(x):
    y = x * 2
    row = y[1]
    row[::2] = 0.0
    y[:, 1:] += x[:, :3]
    row += 1
    return y, row


def written_with_out(x):
    y = x * 2
    column = y.t()[0]
    torch.add(x, 1, out=y)
    return column * 1


def read_before_and_after(x):
    before = x[0] * 1
    x[0] = x[1]
    return before, x[0] * 1


ALIASING = [assigned_twice_through_one_view, written_with_out, read_before_and_after]
FAITHFUL = [name for name in programs.MORE if name != "added_to_under_another_name"]


@pytest.mark.parametrize("capture", [fx_graph.capture, script.capture], ids=["fx", "script"])
@pytest.mark.parametrize(
    "case",
    [*ALIASING, *FAITHFUL, *(name for name in gallery.names() if name.startswith("put_"))],
)
def test_the_graph_computes_what_pytorch_does_and_writes_into_nothing(capture, case):
    program, args = programs.build(case) if isinstance(case, str) else (case, (torch.rand(3, 4),))
    captured = capture(prepare(program, args, None, None), lambda _: None)

    class Watching(torch.fx.Interpreter):
        def run_node(self, node):
            given = [self.env[source] for source in node.all_input_nodes]
            tensors = [x for x in tree_leaves(given) if isinstance(x, torch.Tensor)]
            versions = [x._version for x in tensors]
            result = super().run_node(node)
            assert [x._version for x in tensors] == versions, node
            return result

    inputs = [captured.values[n.name] for n in captured.graph.nodes if n.op == "placeholder"]
    with torch.no_grad():
        actual = Watching(captured.graph.module).run(*inputs)
        expected = tree_leaves(program(*(x.clone() for x in args)))
    torch.testing.assert_close(list(actual), expected)


COUNTER = nn.Parameter(torch.zeros(3))


@pytest.mark.parametrize("capture", [fx_graph.capture, script.capture], ids=["fx", "script"])
def test_a_global_parameter_is_left_as_it_was(capture):
    class Counting(nn.Module):
        def forward(self, x):
            COUNTER.add_(1)
            return x[1:]

    capture(prepare(Counting(), torch.rand(3), None, None), lambda _: None)

    assert not COUNTER.any()


def test_a_branch_that_the_trace_took_is_noted():
    def notes(function):
        return script.capture(prepare(function, torch.rand(3), None, None), lambda _: None).notes

    assert "only the branches taken" in notes(lambda x: x[1:] if x.sum() > 0 else x)[0]
    assert notes(lambda x: x[: x.size(0) - 1]) == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
class TestTorchScriptAsAProgram:
    def test_a_fault_in_a_saved_one_is_found_on_the_original_line(self, tmp_path):
        module, args = gallery.build("int_negative")
        torch.jit.trace(module, args).save(tmp_path / "traced.pt")

        (finding,) = explorer.explore(
            tmp_path / "traced.pt", args, lowerings=planted.SELECT
        ).findings

        assert (finding.op, finding.line) == ("aten.select.int", 2)
        assert finding.cause.rule == "negative-index-not-wrapped"

    def test_layers_and_sizes(self):
        module, args = programs.build("focus")

        report = explorer.explore(torch.jit.trace(module, args), args).report

        assert report.summary.state == "ok"
        assert "aten.convolution.default" in [node.op for node in report.nodes]

    def test_a_traced_function(self):
        x = torch.rand(3, 4)

        assert explorer.explore(torch.jit.trace(programs.two_results, x), x).ok

    def test_control_flow_is_refused(self):
        class Branching(nn.Module):
            def forward(self, x):
                return x[0] if x.sum() > 0 else x[1]

        with pytest.raises(explorer.ExplorerError, match=r"prim::If.*trace the plain module"):
            explorer.explore(torch.jit.script(Branching()), torch.rand(3, 4))

    def test_inputs_are_needed(self):
        traced = torch.jit.trace(nn.Linear(4, 2), torch.rand(3, 4))

        with pytest.raises(explorer.ExplorerError, match="input"):
            explorer.explore(traced)


def test_a_trace_that_writes_into_a_buffer_and_scales_it_is_taken():
    class Total(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            return self.total.add_(x) * 2

    x = torch.rand(3)

    report = explorer.explore(torch.jit.trace(Total(), x, check_trace=False), x)

    assert [node.op for node in report.report.nodes if node.role == "op"][-1] == "aten.mul.Tensor"
