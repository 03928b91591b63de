"""The kinds of program and argument that `explore` takes."""

import functools

import pytest
import torch
from torch.export import Dim

import explorer
from tests import planted


class Last(torch.nn.Module):
    def forward(self, x):
        return x[:, -1]


def last_of(x, k=-1):
    return x[:, k]


def kinds(report):
    return [finding.kind for finding in report.findings]


@pytest.mark.parametrize(
    "program",
    [Last(), Last().forward, last_of, functools.partial(last_of, k=-2), torch.compile(Last())],
    ids=["module", "method", "function", "partial", "compiled"],
)
def test_callables(program):
    assert kinds(explorer.explore(program, torch.rand(3, 4), lowerings=planted.SELECT)) == ["value"]


def test_a_builtin():
    report = explorer.explore(torch.gather, (torch.rand(2, 3), 1, torch.tensor([[0], [2]])))

    assert [(f.kind, f.op) for f in report.findings] == [("convert", "input")]  # the axis
    assert next(node for node in report.report.nodes if node.indexing).status == "ok"


def test_an_exported_program_and_its_file_use_their_own_example(tmp_path):
    exported = torch.export.export(Last(), (torch.rand(3, 4),))
    torch.export.save(exported, tmp_path / "last.pt2")

    for program in exported, tmp_path / "last.pt2", str(tmp_path / "last.pt2"):
        (finding,) = explorer.explore(program, lowerings=planted.SELECT).findings
        assert (finding.kind, finding.file) == ("value", __file__)
        assert finding.line == Last.forward.__code__.co_firstlineno + 1
        assert finding.source.text == "return x[:, -1]"


def test_an_exported_program_takes_other_inputs_that_fit():
    exported = torch.export.export(Last(), (torch.rand(4, 4),), dynamic_shapes=({0: 2 * Dim("n")},))

    assert (
        explorer.explore(exported, torch.rand(10, 4), lowerings=planted.SELECT)
        .findings[0]
        .values.total
        == 10
    )


@pytest.mark.parametrize(
    "args",
    [(torch.rand(3, 5),), (torch.rand(3, 4).double(),), (torch.rand(3, 4), torch.rand(1))],
    ids=["shape", "dtype", "count"],
)
def test_an_exported_program_refuses_inputs_that_do_not_fit(args):
    exported = torch.export.export(Last(), (torch.rand(3, 4),))

    with pytest.raises(explorer.ExplorerError, match="do not fit the exported program"):
        explorer.explore(exported, args)


@pytest.mark.parametrize(("k", "expected"), [(1, []), (-1, ["value"])])
def test_nested_keyword_and_non_tensor_arguments(k, expected):
    def program(batch, k, *, scale, mode="plain", unused=None):
        return {"picked": batch["rows"][1][:, k] * scale, "rest": (batch["other"][1:], None)}

    batch = {"rows": [torch.rand(2), torch.rand(3, 4)], "other": torch.rand(5)}
    report = explorer.explore(
        program, (batch, k), {"mode": "x", "scale": torch.tensor(2.0)}, lowerings=planted.SELECT
    )

    assert [f.node for f in report.findings if f.kind == "convert"] == ["k", "mode"]
    assert kinds(report)[2:] == expected


def test_a_custom_op_is_known_to_the_notebook_alone():
    @torch.library.custom_op("explorer_tests::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)

    def lower(node, importer):
        (x,) = importer.retrieve_args(node)
        return importer.block_builder.emit(x + x)

    def program(x):
        return twice(x)[1]

    assert kinds(explorer.explore(program, torch.rand(3))) == ["convert"]
    lowered = explorer.explore(program, torch.rand(3), lowerings={"twice.default": lower})
    assert lowered.report.summary.state == "ok"


def test_tensors_on_another_device_are_checked_on_the_cpu():
    import torch._lazy.ts_backend

    torch._lazy.ts_backend.init()  # the one device with data that every build of torch has

    class Offset(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.rand(4))

        def forward(self, x):
            return (x * self.weight + torch.arange(4.0, device="lazy"))[:, -1]

    model = Offset().to("lazy")
    report = explorer.explore(model, torch.rand(3, 4).to("lazy"), lowerings=planted.SELECT)

    assert kinds(report) == ["value"]
    assert model.weight.device.type == "lazy"


def test_meta_tensors_get_their_shapes_checked():
    x, index = torch.empty(2, 4, 5, device="meta"), torch.empty(3, dtype=torch.long, device="meta")
    report = explorer.explore(
        lambda x, p, q: x[:, p, q], (x, index, index.clone()), lowerings=planted.INDEX
    )

    assert kinds(report) == ["shape"]
    assert "meta device" in report.unchecked[0].reason
