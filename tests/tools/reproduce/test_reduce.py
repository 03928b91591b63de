"""`report.reduce`, against the real TVM."""

import pytest
import torch
from torch.export import Dim
from tvm import relax

import explorer
from benchmarks.shrink_speed import Planted, example, left_of
from explorer.diagnose.task import Task
from explorer.tools.reproduce import fills, reporter
from explorer.tools.reproduce.fault import Fault
from explorer.tools.reproduce.fills import Style
from explorer.tools.reproduce.sketch import Operand
from tests import planted


@pytest.fixture(scope="module")
def faulty(faulty_program):
    return explorer.explore(*faulty_program, check="indexing", lowerings=planted.INDEXING)


def lines(small):
    return {node.source.text.strip() for node in small.report.nodes if node.role == "op"}


def test_a_fault_among_200_ops_on_large_tensors_shrinks_to_one_small_op():
    report = explorer.explore(Planted(), example(), check="indexing", lowerings=planted.SELECT)

    small = report.reduce()

    ops, elements = left_of(small)
    assert len(left_of(report)[0]) >= 200
    assert ops == ["aten.select.int"]
    assert elements <= 64
    assert [f.cause.rule for f in small.findings] == ["negative-index-not-wrapped"]
    assert small.report.notes[0].startswith("Reduced from 201 ops to 1 in ")


@pytest.mark.parametrize("place", range(3))
def test_each_of_a_programs_faults_stays_itself(faulty, place):
    finding = faulty.findings[place]

    (kept,) = faulty.reduce(finding).findings

    assert (kept.kind, kept.op, kept.cause.rule) == (finding.kind, finding.op, finding.cause.rule)


def test_a_smaller_program_with_another_fault_is_not_taken():
    def select(node, importer):
        x, axis, _ = importer.retrieve_args(node)
        if int(x.ty.shape[axis]) < 7:
            raise ValueError("a second fault, on short axes")
        return importer.block_builder.emit(relax.op.take(x, relax.const(0), axis))

    report = explorer.explore(
        lambda x: x[:, 1], torch.rand(9, 40), lowerings={"select.int": select}
    )

    small = report.reduce()

    assert [f.kind for f in small.findings] == ["value"]
    assert 7 <= left_of(small)[1] <= 14


def test_two_errors_of_one_op_are_two_faults():
    def refusing(node, importer):
        length = node.args[0].meta["val"].shape[0]
        raise ValueError(f"{'too long' if length > 4 else 'much too short'} at {length}")

    def fault(length):
        options = {"lowerings": {"flip.default": refusing}, "check": "shapes"}
        report = explorer.explore(lambda x: x.flip(0), torch.rand(length), **options)
        return Fault.of(report.findings[0], report.report)

    assert fault(50).covers(fault(5))
    assert not fault(50).covers(fault(3))


def test_when_time_runs_out_the_program_comes_back_and_says_so(faulty_program):
    report = explorer.explore(*faulty_program, check="indexing", lowerings=planted.INDEXING)

    hasty = report.reduce(seconds=1e-4)

    assert hasty.report.notes[0].endswith("not a smaller one: its 0.0001 s ran out.")
    assert hasty.findings == report.findings
    assert left_of(report.reduce())[0] == ["aten.index.Tensor"]


def test_a_stopped_search_gives_its_best_so_far():
    def twice(x, p, q):
        return x.relu()[:, p, q] * 2

    args = torch.rand(6, 7, 8, 9), torch.arange(5), torch.arange(5)
    live = explorer.explore(twice, args, check="shapes", lowerings=planted.INDEX)._live

    def progress(text, *_):
        if text.endswith("check 2"):
            task.cancel()

    task = Task(progress)
    found = reporter.reduce(live, live.report.findings[0], task)

    assert found.shortfall == "it was cancelled"
    assert "A smaller one may exist" in found.examined.report.notes[0]
    assert [node.op for node in found.examined.report.nodes if node.role == "op"] == [
        "aten.index.Tensor"
    ]
    hasty = reporter.reduce(live, live.report.findings[0], Task(), seconds=1e-4)
    assert hasty.sketch is found.sketch


def test_a_fault_that_only_small_tensors_have_is_not_picked_up():
    def flip(node, importer):
        return importer.env[node.args[0]]

    def permute(node, importer):
        if min(node.meta["val"].shape) < 7:
            raise ValueError("a second fault, on short axes")
        return importer.block_builder.emit(relax.op.permute_dims(*importer.retrieve_args(node)))

    lowerings = {"flip.default": flip, "permute.default": permute}
    report = explorer.explore(lambda x: torch.rot90(x), torch.rand(8, 8), lowerings=lowerings)

    assert [f.kind for f in report.reduce().findings] == ["value"]


def test_the_users_weights_stay_as_they_were():
    class Normed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(6, 4, max_norm=0.1)

        def forward(self, p):
            return self.table(p)[:, -1]

    model = Normed()
    before = model.table.weight.clone()
    report = explorer.explore(
        model, torch.tensor([1, 2]), check="indexing", lowerings=planted.SELECT
    )

    small = report.reduce("select")

    assert left_of(small)[0] == ["aten.select.int"]
    assert torch.equal(model.table.weight, before)


@pytest.mark.parametrize("style", Style)
def test_elements_that_follow_from_weights_stay_private(style):
    def refilled(value):
        old = Operand(value, private=True)
        if value.dtype == torch.int64:
            return fills.index(old, (2,), style, 9000, 0)
        return fills.data(old, (2,), style, 0)

    for one, other in ([7312, -4242], [555, -666]), ([0.7, 300.0], [0.2, 9000.0]):
        a, b = refilled(torch.tensor(one)), refilled(torch.tensor(other))
        assert a.private == style.crops
        assert a.private or torch.equal(a.value, b.value)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float16])
def test_extremes_stay_within_their_dtype(dtype):
    most = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype).max

    made = fills.data(Operand(torch.tensor([1, most], dtype=dtype)), (2,), Style.EXTREME, 0)

    assert made.value.tolist() == [1, most]


def test_an_axis_stays_dynamic_only_if_the_fault_needs_that():
    def frozen(node, importer):
        x = importer.env[node.args[0]]
        if not all(isinstance(n, int) for n in node.args[0].meta["val"].shape):
            raise ValueError("no symbolic sizes")
        return importer.block_builder.emit(relax.op.flip(x, 0))

    report = explorer.explore(
        lambda x: (x.flip(0), x[:, -1]),
        torch.rand(6, 5),
        dynamic_shapes=({0: Dim("batch")},),
        lowerings=planted.SELECT | {"flip.default": frozen},
    )

    shapes = [str(report.reduce(f).report.nodes[0].expected[0]) for f in report.findings]

    assert ["batch" in shape for shape in shapes] == [True, False]


def test_an_exported_program_is_written_as_a_subscript_again():
    class Last(torch.nn.Module):
        def forward(self, x):
            return x.sin()[:, -1]

    small = explorer.explore(
        torch.export.export(Last(), (torch.rand(8, 9),)), lowerings=planted.SELECT
    ).reduce()

    (line,) = lines(small)
    assert line.endswith("-1]")


def test_a_latent_finding_shrinks_on_the_input_that_shows_it():
    report = explorer.explore(
        lambda x, p: x[p], (torch.rand(50, 3), torch.tensor([3, 1])), lowerings=planted.INDEX
    )

    small = report.reduce(report.probe()[0])

    assert [f.cause.rule for f in small.findings] == ["negative-index-not-wrapped"]
    assert left_of(small)[1] < 10


def test_bad_arguments_are_named(faulty, replay_report, tmp_path):
    faulty.save(tmp_path / "stored.irx")
    clean = explorer.explore(lambda x: x[1:], torch.rand(3), check="shapes")

    for call, words in [
        (lambda: faulty.reduce("nowhere"), "'nowhere' names no finding.*such as 'index'"),
        (lambda: faulty.reduce(replay_report.findings[0]), "of another report"),
        (lambda: faulty.reduce(seconds=0), "seconds must be a positive number, not 0"),
        (lambda: faulty.reduce(seconds="5"), "seconds must be a positive number, not '5'"),
        (clean.reproducer, "has no finding"),
        (explorer.load(tmp_path / "stored.irx").reduce, "to reduce"),
    ]:
        with pytest.raises(explorer.ExplorerError, match=words):
            call()
