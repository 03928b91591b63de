"""Ops that are judged from the whole program's run: none that is wrong may pass."""

import pytest
import torch
from torch import nn
from tvm import relax

import explorer
from explorer.converters.protocol import Failure
from explorer.diagnose import watched
from explorer.diagnose.session import Session

corpus = pytest.mark.corpus


def planted(**faults):
    """Lowerings that change the result of some nodes, given as `name=(op, change)`."""

    def lower(node, importer):
        result = importer.create_convert_map()[node.target.__name__](node)
        if node.name not in faults:
            return result
        return importer.block_builder.emit(faults[node.name][1](result))

    return {op: lower for op, _ in faults.values()}


def times(factor):
    return lambda result: result * relax.const(factor, "float32")


def reversed_rows(result):
    return relax.op.flip(result, 0)


def found(explored):
    assert not explored.unchecked
    return [(finding.kind, finding.node) for finding in explored.findings]


def numbers(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def run_alone(monkeypatch):
    """The names of the ops that were built and run alone."""
    names, run_op = [], Session.run_op

    def recording(self, node, *args):
        names.append(node)
        return run_op(self, node, *args)

    monkeypatch.setattr(Session, "run_op", recording)
    return names


@pytest.fixture(scope="module")
def layers():
    """The two layers call the same kernels, so only their order tells the calls apart."""
    torch.manual_seed(0)
    twice = [part for _ in "12" for part in (nn.Linear(8, 8), nn.LayerNorm(8), nn.Tanh())]
    return nn.Sequential(*twice, nn.Softmax(-1)).eval(), (numbers(4, 8),)


def test_right_ops_are_compared_without_a_build_of_their_own(layers, run_alone):
    report = explorer.explore(*layers).report

    ops = [node for node in report.nodes if node.role == "op" and node.op != "getitem"]
    assert (report.summary.state, run_alone) == ("ok", [])
    assert [node.values.total for node in ops] == [64, 32, 32, 32] * 2 + [32]


@pytest.mark.parametrize(
    ("name", "op", "change"),
    [
        ("addmm_1", "addmm.default", times(1.001)),
        ("permute", "permute.default", times(1 + 2e-7)),
        pytest.param("native_layer_norm", "native_layer_norm.default", times(1.001), marks=corpus),
        pytest.param("tanh", "tanh.default", reversed_rows, marks=corpus),
        pytest.param("tanh_1", "tanh.default", times(float("nan")), marks=corpus),
        pytest.param("_softmax", "_softmax.default", times(0.999), marks=corpus),
    ],
)
def test_a_fault_is_found_in_its_own_layer(layers, name, op, change):
    explored = explorer.explore(*layers, lowerings=planted(**{name: (op, change)}))

    assert found(explored) == [("value", name)]


def test_an_op_that_passes_its_input_on_is_not_taken_for_the_one_before():
    lowerings = {"tanh.default": lambda node, importer: importer.env[node.args[0]]}

    explored = explorer.explore(lambda x: x.exp().tanh(), numbers(6), lowerings=lowerings)

    assert found(explored) == [("value", "tanh")]


@pytest.mark.parametrize(
    "program", [lambda x: x.tanh().argmax(), lambda x: x.tanh().exp().argmax().float() * 0.5]
)
def test_a_right_argmax_vouches_for_no_op_before_it(program):
    lowerings = {"tanh.default": lambda node, importer: importer.env[node.args[0]]}
    explored = explorer.explore(lambda x: program(x.sin()), numbers(6), lowerings=lowerings)

    assert found(explored) == [("value", "tanh")]


def test_a_failure_of_the_watching_is_not_blamed_on_tvm(monkeypatch):
    monkeypatch.setattr(Session, "watch_program", lambda *_: Failure("build", "the watcher's"))

    assert found(explorer.explore(lambda x: x.exp(), numbers(6))) == []


def test_a_wrong_integer_is_found():
    lowerings = planted(argmax=("argmax.default", reversed_rows))

    explored = explorer.explore(lambda x: x.argmax(1) * 2, torch.eye(3), lowerings=lowerings)

    assert found(explored) == [("value", "argmax")]


def test_a_fault_that_a_later_op_hides_is_found():
    lowerings = planted(exp=("exp.default", times(2)))

    explored = explorer.explore(lambda x: x.exp().argmax(), numbers(6), lowerings=lowerings)

    assert found(explored) == [("value", "exp")]


@pytest.mark.parametrize("unseen", [None, "exp"])
def test_two_faults_that_cancel_are_both_found(unseen, monkeypatch):
    plan = watched.plan

    def without(*args):
        watch = plan(*args)
        return type(watch)(watch.copied - {unseen}, watch.digested)

    def program(x):
        y = x.exp()
        return y, -y

    monkeypatch.setattr(watched, "plan", without)
    lowerings = planted(exp=("exp.default", times(2)), neg=("neg.default", times(0.5)))

    explored = explorer.explore(program, numbers(6), lowerings=lowerings)

    assert found(explored) == [("value", "exp"), ("value", "neg")]


def test_a_fault_that_a_wrong_input_hides_is_found():
    """Zero times two is zero, so within the program the second op looks right."""
    lowerings = planted(exp=("exp.default", times(0)), neg=("neg.default", times(2)))

    explored = explorer.explore(lambda x: -x.exp(), numbers(6), lowerings=lowerings)

    assert found(explored) == [("value", "exp"), ("value", "neg")]


def test_without_room_for_copies_the_ops_run_alone(monkeypatch, run_alone):
    monkeypatch.setattr(watched, "_MOST_BYTES", 6 * 4)
    lowerings = planted(tanh=("tanh.default", times(2)))

    explored = explorer.explore(lambda x: x.exp().tanh(), numbers(6), lowerings=lowerings)

    assert (found(explored), run_alone) == ([("value", "tanh")], ["tanh"])


def test_a_kernel_that_a_branch_calls_too_is_not_mistaken():
    """The branch's negation runs first, and gives what the wrong op should have."""

    def program(x):
        return torch.cond(x.sum() > 0, lambda x: -x, lambda x: x.sin(), (x,)), x * -1

    def of_the_double(node, importer):
        x, emit = importer.env[node.args[0]], importer.block_builder.emit
        return emit(relax.op.negative(emit(x + x)))

    explored = explorer.explore(program, torch.ones(6), lowerings={"mul.Tensor": of_the_double})

    assert found(explored) == [("value", "mul")]
