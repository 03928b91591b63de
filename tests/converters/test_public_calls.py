"""Where a converter's plain call raises, the report has a finding."""

import coremltools as ct
import pytest
import torch
from tvm.relax.frontend.torch import from_exported_program

import explorer

pytestmark = pytest.mark.live_bug

PLAIN = {
    "tvm": from_exported_program,
    "coreml-export": lambda exported: ct.convert(exported.run_decompositions({})),
}


class Head(torch.nn.Module):
    def forward(self, x, k):
        return x[:, :2] * 2


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("k", [2, None, "mean"])
@pytest.mark.parametrize("converter", PLAIN)
def test_an_argument_that_is_no_tensor(converter, k):
    args = torch.rand(3, 4), k
    exported = torch.export.export(Head(), args)
    with pytest.raises((AttributeError, ValueError, NotImplementedError)) as plain:
        PLAIN[converter](exported)

    report = explorer.explore(Head(), args, converter=converter).report

    (finding,) = report.findings
    assert (finding.kind, finding.node) == ("convert", "k")
    assert f"{plain.type.__name__}: {plain.value}" in finding.message
    assert finding.cause.title == "An argument is no tensor"
    assert [node.status for node in report.nodes if node.role == "op"] == ["ok", "ok"]


def test_the_repaired_lowerings_take_it_as_to_relax_does():
    args = torch.rand(3, 4), 2

    assert len(explorer.to_relax(Head(), args)["main"].params) == 1
    assert explorer.explore(Head(), args, lowerings="repaired").ok
    assert not explorer.explore(Head(), args, lowerings=explorer.convert_map()).ok
