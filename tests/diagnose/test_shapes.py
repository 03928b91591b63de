"""Symbolic shapes, judged on real conversions with lowerings that go wrong on purpose."""

import pytest
import torch
from torch.export import Dim
from tvm import relax, tirx

import explorer
from tests import planted

BATCH = ({0: Dim("batch", min=3)},)


def flip_as(change):
    def lower(node, importer):
        return importer.block_builder.emit(change(importer.env[node.args[0]], importer))

    return {"flip.default": lower}


def explore_flip(change, **options):
    return explorer.explore(
        lambda x: x.flip(0), torch.rand(6, 4), lowerings=flip_as(change), **options
    )


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x[1:, ::2] * 2,
        lambda x: x[::2],
        lambda x: x[-2:],
        lambda x: x[: x.shape[0] - 1].reshape(-1),
        lambda x: x[torch.arange(x.shape[0]), 0],
    ],
)
def test_differently_written_formulas_agree(program):
    report = explorer.explore(program, torch.rand(6, 4), dynamic_shapes=({0: Dim.DYNAMIC},))

    assert report.report.summary.state == "ok"


def test_symbols_carry_the_users_names():
    report = explorer.explore(
        lambda x, p, q: x[:, p, q],
        (torch.rand(4, 4, 5), torch.tensor([0, 3, 1]), torch.tensor([4, 2, 2])),
        dynamic_shapes={"x": {0: 2 * Dim("n")}, "p": None, "q": None},
        lowerings=planted.INDEX,
    )

    assert [(str(f.expected), str(f.actual)) for f in report.findings] == [
        ("(2*n, 3)", "(2*n, 3, 3)")
    ]


def test_a_number_for_a_dynamic_size_diverges_though_the_example_fits():
    report = explore_flip(lambda x, _: relax.op.zeros((6, 4), "float32"), dynamic_shapes=BATCH)

    assert [(f.kind, f.expected, f.actual) for f in report.findings] == [
        ("shape", ("batch", 4), (6, 4))
    ]


def test_a_formula_that_is_right_only_for_the_example_diverges():
    def rounded_to_even(x, _):
        return relax.op.zeros((x.ty.shape[0] // 2 * 2, 4), "float32")

    (finding,) = explore_flip(rounded_to_even, dynamic_shapes=BATCH).findings

    assert finding.kind == "shape"
    assert "With batch = 5, that is 4 for 5." in finding.message


def test_a_vaguer_shape_is_a_note():
    def forgetful(x, importer):
        vague = relax.TensorType((tirx.Var("n", "int64"), 4), "float32")
        return relax.op.flip(importer.block_builder.match_cast(x, vague), 0)

    report = explore_flip(forgetful).report

    assert report.summary.state == "ok"
    assert (report.nodes[1].match, str(report.nodes[1].actual[0].shape)) == (
        "less precise",
        "(_, 4)",
    )


def test_a_vague_shape_that_is_wrong_shows_at_run_time():
    def too_few(x, importer):
        found = importer.block_builder.emit(relax.op.nonzero(x))
        return relax.op.call_pure_packed(
            "vm.builtin.copy", found, ty_args=relax.TensorType(ndim=2, dtype="int64")
        )

    lowerings = flip_as(too_few)
    x = torch.ones(6, 4, dtype=torch.int64)
    (finding,) = explorer.explore(lambda x: x.flip(0), x, lowerings=lowerings).findings

    assert (finding.kind, finding.expected, finding.actual) == ("shape", (6, 4), (2, 24))


def test_another_dtype_is_a_finding():
    report = explore_flip(lambda x, _: relax.op.astype(relax.op.flip(x, 0), "float16"))

    assert [(f.kind, f.message) for f in report.findings] == [
        ("dtype", "TVM infers float16 where PyTorch gives float32.")
    ]


@pytest.mark.parametrize(
    ("program", "position", "kinds"),
    [
        (lambda x, p: x[p.flip(0)], 1, []),
        (lambda x, p: p.flip(0)[1:], 1, ["dtype"]),
        (lambda x, p: p.flip(0).float(), 2**40, ["value"]),
    ],
    ids=["harmless", "returned", "overflows"],
)
def test_a_narrower_integer_counts_when_it_matters(program, position, kinds):
    narrow = flip_as(lambda x, _: relax.op.astype(relax.op.flip(x, 0), "int32"))
    report = explorer.explore(
        program, (torch.rand(3), torch.tensor([0, position])), lowerings=narrow
    )

    assert [(f.kind, f.node) for f in report.findings] == [(kind, "flip") for kind in kinds]
