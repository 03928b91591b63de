"""Which op is blamed, and when none is."""

import pytest
import torch
from torch.export import Dim
from tvm import relax

import explorer
from tests import planted


def blamed(report):
    return [(finding.kind, finding.node) for finding in report.findings]


def statuses(report):
    return {node.name: node.status for node in report.report.nodes if node.role == "op"}


def test_a_fault_downstream_of_another_is_found_too():
    args = torch.rand(2, 4, 5), torch.tensor([0, 3, 1]), torch.tensor([4, 2, 2])
    report = explorer.explore(
        lambda x, p, q: (x[:, p, q] * 2)[:, -1] + 1, args, lowerings=planted.INDEXING
    )

    assert blamed(report) == [("shape", "index"), ("value", "select")]
    assert statuses(report)["mul"] == statuses(report)["add"] == "downstream"


def test_a_wrong_op_that_is_no_indexing_op():
    report = explorer.explore(
        lambda x, y: torch.add(x, y, alpha=3)[0], (torch.rand(2, 2),) * 2, lowerings=planted.ADD
    )

    assert blamed(report) == [("value", "add")]
    assert statuses(report)["select"] == "downstream"


def test_a_wrong_op_beside_an_import_error_is_found_in_the_same_run():
    report = explorer.explore(
        lambda x: (x[x > 0.5], torch.add(x, x, alpha=3)),
        torch.rand(4, 4),
        lowerings=planted.INDEX | planted.ADD,
    )

    assert [(f.kind, f.op) for f in report.findings] == [
        ("convert", "aten.index.Tensor"),
        ("value", "aten.add.Tensor"),
    ]


@pytest.mark.parametrize(
    "lowering",
    [
        lambda node, importer: importer.env[node.args[0]],
        lambda node, importer: relax.const([0.0, 0.0, 0.0]),
    ],
    ids=["input", "constant"],
)
def test_the_users_of_a_lowering_without_bindings_are_not_blamed(lowering):
    report = explorer.explore(
        lambda x: (x.flip(0) + x)[1], torch.rand(3), lowerings={"flip.default": lowering}
    )

    assert blamed(report) == [("value", "flip")]
    assert report.unchecked == []


@pytest.mark.live_bug
def test_an_unknown_shape_is_blamed_where_it_arises():
    report = explorer.explore(
        lambda x: ((x[::2] + x[1::2]) * 2)[0],
        torch.rand(6, 4),
        dynamic_shapes=({0: 2 * Dim("n", min=2, max=100)},),
    )

    assert [(f.kind, f.op) for f in report.findings] == [("build", "aten.add.Tensor")]


def test_a_wrong_read_whose_elements_nothing_uses_is_no_finding():
    def overwrite(x, v):
        y = x.clone()
        y[-1] = v
        return y

    def add_to(x, v):
        y = x.clone()
        y[-1] += v
        return y

    args = torch.rand(3, 5), torch.rand(5)
    assert explorer.explore(overwrite, args, lowerings=planted.SELECT).report.summary.state == "ok"
    assert blamed(explorer.explore(add_to, args, lowerings=planted.SELECT))[0] == (
        "value",
        "select",
    )


def test_a_fault_that_only_shows_within_the_whole_program():
    def relu_in_place(node, importer):
        import tvm

        def clamp(tensor):
            torch.from_dlpack(tensor).relu_()
            return tensor

        tvm.register_global_func("tests.relu_in_place", clamp, override=True)
        x = importer.env[node.args[0]]
        call = relax.call_pure_packed("tests.relu_in_place", x, ty_args=x.ty)
        return importer.block_builder.emit(call)

    report = explorer.explore(
        lambda x: x.relu() + x, -torch.rand(4), lowerings={"relu.default": relu_in_place}
    )

    assert blamed(report) == [("value", "add")]
    assert report.findings[0].message.startswith("Within the whole program")


@pytest.mark.parametrize(("memory_budget", "state"), [(10**9, "ok"), (20, "incomplete")])
def test_rounding_that_a_later_op_amplifies_is_no_finding(monkeypatch, memory_budget, state):
    monkeypatch.setattr("explorer.diagnose.memory.budget", lambda: memory_budget)

    def off_by_rounding(node, importer):
        x = importer.env[node.args[0]]
        return importer.block_builder.emit(relax.op.exp(x) * relax.const(1 + 1e-6))

    report = explorer.explore(
        lambda x: (x.exp() > 1).float(), torch.zeros(4), lowerings={"exp.default": off_by_rounding}
    )

    assert (report.findings, report.state) == ([], state)


def test_a_result_too_large_for_memory_is_never_computed():
    args = torch.rand(2, 1_000_000), torch.zeros(1_000_000, dtype=torch.long)
    report = explorer.explore(lambda x, p: (x[p][:, 0], x[:, -1]), args, lowerings=planted.SELECT)

    assert blamed(report) == [("value", "select_1")]
    assert "4,000.0 GB" in report.unchecked[0].reason


def test_a_lowering_too_large_for_memory_is_never_run():
    def wasteful(node, importer):
        x = importer.env[node.args[0]]
        wide = relax.op.broadcast_to(relax.op.flip(x, 0), (10**12, 4))
        return importer.block_builder.emit(relax.op.max(wide, 0))

    report = explorer.explore(
        lambda x: x.flip(0), torch.rand(4), lowerings={"flip.default": wasteful}
    )

    assert report.report.summary.state == "incomplete"
    assert "would not fit in memory" in report.unchecked[0].reason


def test_a_transformer_layer_raises_no_alarm():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model = torch.nn.Sequential(torch.nn.Embedding(10, 16), layer).eval()
    ids = torch.tensor([[1, 2, 3], [4, 5, 6]])

    assert explorer.explore(model, ids).report.summary.state == "ok"
    # With a fault at the end, every op before it is run alone.
    last = explorer.explore(lambda ids: model(ids)[:, -1], ids, lowerings=planted.SELECT)
    assert len(last.findings) == 1


@pytest.mark.live_bug
def test_unsupported_ops_on_one_lines_sizes_are_one_finding():
    report = explorer.explore(
        lambda x, n: x.narrow(0, n.item(), 2), (torch.rand(5), torch.tensor(1))
    )

    assert len(report.findings) == 1
    assert "sym_ite" in report.findings[0].message
