"""When PyTorch cannot export a program, that is a finding, and the rest is still checked."""

import dataclasses

import torch
from torch.export import Dim

import explorer
from tests import planted


def summary(report):
    return [(finding.kind, finding.source.expression) for finding in report.findings]


def test_a_branch_on_data():
    def program(x):
        if x.sum() > 0:
            return x[:, -1]
        return x[0]

    report = explorer.explore(program, torch.rand(3, 4), lowerings=planted.SELECT)

    assert summary(report) == [("capture", "x.sum() > 0"), ("value", "x[:, -1]")]
    assert report.findings[0].line == program.__code__.co_firstlineno + 1


def test_a_traced_graph_keeps_lines_modules_and_data_dependent_sizes():
    class Cached(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.cache = torch.rand(2, 4)
            self.linear = torch.nn.Linear(4, 4)

        def forward(self, x, mask):
            self.cache[1] = x[0]
            picked = self.linear(x)[mask] if mask.any() else x
            return picked, self.cache[:, -1]

    report = explorer.explore(
        Cached(), (torch.rand(3, 4), torch.tensor([True, False, True])), lowerings=planted.INDEXING
    )

    assert summary(report)[1:] == [
        ("convert", "self.linear(x)[mask]"),
        ("value", "self.cache[:, -1]"),
    ]
    assert str(report.findings[1].expected) == "(?, 4)"
    assert {node.module for node in report.report.nodes if "addmm" in node.op} == {"linear"}


def test_a_failed_decomposition():
    class Mutating(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.state = torch.rand(3, 4)  # no buffer, so export cannot make the write an output

        def forward(self, x):
            self.state.add_(x)
            return self.state[:, -1]

    report = explorer.explore(Mutating(), torch.rand(3, 4), lowerings=planted.SELECT)

    assert [finding.kind for finding in report.findings] == ["capture", "value"]
    assert report.findings[0].file == __file__


def test_an_unregistered_result_type_is_placed_at_the_definition():
    @dataclasses.dataclass
    class Result:
        last: torch.Tensor

    def program(x):
        return Result(x[:, -1])

    capture, value = explorer.explore(program, torch.rand(3, 4), lowerings=planted.SELECT).findings

    assert (capture.kind, capture.line) == ("capture", program.__code__.co_firstlineno)
    assert value.kind == "value"


def test_a_dimension_that_cannot_be_dynamic():
    report = explorer.explore(
        lambda x: x.reshape(24)[-1],
        torch.rand(6, 4),
        dynamic_shapes=({0: Dim("batch")},),
        lowerings=planted.SELECT,
    )

    assert [finding.kind for finding in report.findings] == ["capture", "value"]
    assert "batch" in report.findings[0].message
    assert report.unchecked[0].what == "dynamic dimensions"


def test_a_graph_that_computes_something_else_than_the_program():
    def program(x):
        return x[1] if torch.compiler.is_exporting() else x[0]

    (finding,) = explorer.explore(program, torch.rand(3, 4)).findings

    assert finding.kind == "capture"
    assert "does not compute what the program does" in finding.message
