"""A script may show a case that works beside the one that does not. Neither hides the other."""

import pytest

import explorer
from explorer.diagnose.task import Task
from explorer.tools.scripts import exploring, reading, running
from tests import planted

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

# `planted.INDEX` gets a negative entry of `p` wrong.
HEAD = """\
import numpy as np, pytest, torch, tvm, unittest
from tvm.relax.frontend.torch import from_exported_program
class Rows(torch.nn.Module):
    def forward(self, x, p):
        return x[p]
model, x, good, bad = Rows(), torch.randn(3, 4), torch.tensor([0, 1]), torch.tensor([0, -1])
"""
CHECK = """\
def check(p):
    mod = from_exported_program(torch.export.export(model, (x, p)))
    vm = tvm.relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
    np.testing.assert_allclose(vm["main"](x, p)[0].numpy(), model(x, p))
"""
CONVERT = "from_exported_program(torch.export.export(model, (x, {})))\n"
SECOND_IS_BAD = {
    "in a row": f"a = {CONVERT.format('good')}a.show()\n{CONVERT.format('bad')}",
    "a helper": CHECK + "def main():\n    check(good)\n    check(bad)\nmain()",
    "a loop": CHECK + "for p in good, bad:\n    check(p)\n    print('passed')",
    "caught": CHECK
    + "for p in good, bad:\n    try:\n        check(p)\n    except:\n        exit(1)",
    "tests": CHECK + "def test_good():\n    check(good)\ndef test_bad(tmp_path):\n    check(bad)",
    "parametrized": CHECK + "@pytest.mark.parametrize('p', [good, pytest.param(bad)])\n"
    "def test_it(p):\n    check(p)\nexit(pytest.main([__file__]))",
    "a test class": CHECK + "class TestRows:\n    @pytest.mark.parametrize('p, _', "
    "[(good, 0), (bad, 1)])\n    def test_it(self, p, _):\n        check(p)",
    "unittest": CHECK + "class Case(unittest.TestCase):\n    def test_a(self):\n"
    "        check(good)\n    def test_b(self):\n        check(bad)\nunittest.main()",
}
BAD_INPUTS = {
    "a control after the export": "ep = torch.export.export(model, (x, bad))\nmodel(x, good)\n",
    "a call of the export": "ep = torch.export.export(model, (x, good))\nep.module()(x, bad)\n",
    "a call before a control": "model(x, bad)\nmodel(x, good)\n"
    "ep = torch.export.export(model, (x, good))\n",
}


def conversions(text):
    return iter(running.Conversions(reading.extract(HEAD + text, "bug.py"), "bug.py", "bug.py"))


def explore(text, head=HEAD, **settings):
    script = reading.extract(head + text, "bug.py")
    return exploring.explore(script, "bug.py", "bug.py", Task(), **settings).report


@pytest.mark.parametrize("form", SECOND_IS_BAD)
def test_every_conversion_is_reached(form):
    found = [each.use.args[1].tolist() for each in conversions(SECOND_IS_BAD[form])]

    assert found == [[0, 1], [0, -1]]


@pytest.mark.parametrize("form", BAD_INPUTS)
def test_every_set_of_inputs_is_kept(form):
    (found,) = conversions(BAD_INPUTS[form] + "from_exported_program(ep)")

    assert sorted(case.use.args[1].tolist() for case in found.with_each_input()) == [
        [0, -1],
        [0, 1],
    ]


@pytest.mark.parametrize(
    "text",
    [
        SECOND_IS_BAD["a helper"],
        BAD_INPUTS["a control after the export"] + "from_exported_program(ep)",
    ],
    ids=["conversions", "inputs"],
)
def test_the_case_with_a_finding_is_the_report(text):
    report = explore(text, lowerings=planted.INDEX)

    assert [(finding.kind, finding.line) for finding in report.findings] == [("value", 5)]
    assert any("found nothing in 1 other case, on line" in note for note in report.notes)


def test_cases_that_all_match_are_a_match():
    report = explore(CHECK + "check(good)\ncheck(good + 1)")

    assert report.summary.state == "ok"


def test_a_model_sees_the_globals_of_its_own_pass():
    text = (
        "class Column(torch.nn.Module):\n    def forward(self, x):\n        return x[:, at]\n"
        "for at in 0, -1, 1:\n    from_exported_program(torch.export.export(Column(), (x,)))"
    )

    assert [
        finding.source.expression for finding in explore(text, lowerings=planted.SELECT).findings
    ] == ["x[:, at]"]


def test_a_conversion_that_is_never_reached_is_no_match():
    report = explore(f"mod = {CONVERT.format('good')}if mod:\n    {CONVERT.format('bad')}")

    assert report.summary.state == "incomplete"
    assert [gap.what for gap in report.unchecked] == ["the conversion on lines 8 and 9"]


def test_a_slip_in_a_later_pass_is_no_match():
    report = explore(
        "for name in 'good', 'bda':\n    p = globals()[name]\n    " + CONVERT.format("p")
    )

    assert [gap.what for gap in report.unchecked] == [
        "the conversion on line 9",
        "the script from line 8 on",
    ]


def test_a_script_that_cannot_run_twice_goes_on(tmp_path):
    text = f"import os\nos.mkdir({str(tmp_path / 'out')!r})\n" + SECOND_IS_BAD["a loop"]

    assert len([*conversions(text)]) == 2


@pytest.mark.corpus
def test_too_many_cases_are_no_match(monkeypatch):
    monkeypatch.setattr(exploring, "MOST_CASES", 2)

    report = explore(f"while True:\n    {CONVERT.format('good')}")

    assert [gap.what for gap in report.unchecked] == ["the script's other cases"]


def test_a_later_export_that_raises_is_the_bug():
    text = CONVERT.format("good") + (
        "class Branch(torch.nn.Module):\n    def forward(self, x):\n"
        "        return x[0] if x.sum() > 0 else x[1]\n"
        "from_exported_program(torch.export.export(Branch(), (x,)))"
    )

    assert [(f.kind, f.line) for f in explore(text).findings] == [("capture", 10)]


def test_a_test_that_needs_a_fixture_is_named():
    with pytest.raises(explorer.ExplorerError, match="`test_it`, which needs the fixture `p`"):
        next(conversions(CHECK + "def test_it(p):\n    check(p)"))


SCRIPTED = """\
import torch, coremltools as ct
class Rows(torch.nn.Module):
    def forward(self, x):
        {}
ct.convert(torch.jit.script(Rows().eval()), inputs=[ct.TensorType(shape=(3, 4))])
"""


def test_a_scripted_module_is_what_the_converter_gets():
    report = explore(SCRIPTED.format("return x[1:, 0]"), head="", check="shapes")

    assert report.findings == []
    assert [gap.what for gap in report.unchecked] == ["all values"]
    assert not any("plain module" in note for note in report.notes)


def test_a_scripted_branch_is_no_match():
    report = explore(SCRIPTED.format("return x[0] if x.size(0) > 2 else x[1]"), head="")

    assert report.summary.state == "incomplete"
    assert [gap.what for gap in report.unchecked] == ["the graph of `torch.jit.script`"]
