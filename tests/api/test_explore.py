import subprocess
import sys

import pytest
import torch

import explorer
import explorer.plugin
from explorer.apps.cli import main
from tests import planted


def first_row(x):
    return x[0]


def test_public_names():
    assert explorer.__all__ == [
        "Comparison",
        "Converter",
        "Explanation",
        "Exploration",
        "ExplorerError",
        "Finding",
        "assert_converts",
        "compare",
        "convert_map",
        "explain",
        "explore",
        "load",
        "playground",
        "survey",
        "to_relax",
    ]


def test_importing_it_loads_no_heavy_library():
    heavy = {"torch", "tvm", "pandas", "ipywidgets"}
    script = f"import sys, explorer; print({heavy} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_one_run_lists_a_shape_a_value_and_a_convert_fault_on_their_own_lines(faulty_program):
    report = explorer.explore(*faulty_program, lowerings=planted.INDEXING)

    assert not report.ok
    assert [(f.kind, f.source.expression) for f in report.findings] == [
        ("shape", "x[:, p, q]"),
        ("value", "x[:, :, -1]"),
        ("convert", "x[m]"),
    ]
    start = faulty_program[0].forward.__code__.co_firstlineno
    assert [finding.line for finding in report.findings] == [start + 1, start + 2, start + 3]
    assert (report.findings[0].expected, report.findings[0].actual) == ((2, 3), (2, 3, 3))
    assert report.report.summary.headline == "3 of 4 indexing ops diverge"


@pytest.mark.parametrize(
    ("check", "kinds"),
    [
        ("shapes", ["shape", "convert"]),
        ("indexing", ["shape", "value", "convert"]),
    ],
)
def test_a_lighter_check_says_what_it_left_out(faulty_program, check, kinds):
    report = explorer.explore(*faulty_program, check=check, lowerings=planted.INDEXING)

    assert [finding.kind for finding in report.findings] == kinds
    assert f'check="{check}"' in str(report.unchecked[0])


def test_checking_shapes_never_calls_values_correct():
    report = explorer.explore(lambda x: x[:, -1], torch.rand(3, 4), check="shapes")

    assert report.ok
    assert "! The shapes match PyTorch" in repr(report)
    assert list(report.ops.status) == ["unchecked"]


def test_results_that_were_not_compared_are_not_ok(tmp_path):
    def never(*_):
        raise explorer.plugin.CannotRunError("there is no such device")

    arguments, converter = (torch.relu, torch.rand(3)), explorer.Converter(lambda m, _: m, never)
    report = explorer.explore(*arguments, converter=converter)
    report.save(tmp_path / "a.irx")

    assert (report.state, report.ok, report.findings) == ("incomplete", False, [])
    assert main(["check", str(tmp_path / "a.irx")]) == 3
    with pytest.raises(AssertionError, match=r"(?s)could not be checked.*no such device"):
        explorer.assert_converts(*arguments, converter=converter)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"converter": "tvn"}, "Unknown converter 'tvn'. Choose from: 'tvm'"),
        ({"check": "values"}, "Unknown check 'values'"),
        ({"timeout": 0}, "timeout must be a positive number"),
        ({"timeout": "long"}, "timeout must be a positive number"),
        ({"python": 3}, "python must be the path"),
        ({"python": "/no/such/python"}, "Cannot start /no/such/python"),
        ({"args": "x"}, "args must be a tuple or one tensor"),
        ({"args": ()}, r"do not fit first_row\(x\): missing a required argument: 'x'"),
        ({"kwargs": {"y": 1}}, "unexpected keyword argument 'y'"),
        ({"kwargs": [1]}, "kwargs must be a dict"),
        ({"program": 3}, "must be an nn.Module, a function"),
        ({"program": torch.nn.ReLU}, r"Pass an instance, ReLU\(...\)"),
        ({"program": "missing.pt2"}, "There is no file missing.pt2"),
        ({"program": "report.irx"}, r"explorer.load\(\)"),
        ({"program": __file__}, "cannot load .* as an exported program"),
        ({"dynamic_shapes": {"y": None}}, "dynamic_shapes does not fit"),
        ({"dynamic_shapes": ({5: torch.export.Dim("n")},)}, "dynamic_shapes does not fit"),
    ],
)
def test_bad_arguments_get_one_short_error(arguments, message):
    with pytest.raises(explorer.ExplorerError, match=message) as raised:
        explorer.explore(**({"program": first_row, "args": torch.rand(3, 2)} | arguments))

    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("index", [7, torch.tensor([7])])
def test_a_model_that_raises_in_pytorch_is_an_error_on_its_line(index):
    def out_of_range(x, index):
        return x[index]

    line = out_of_range.__code__.co_firstlineno + 1
    with pytest.raises(
        explorer.ExplorerError, match=f"PyTorch itself at test_explore.py, line {line}"
    ):
        explorer.explore(out_of_range, (torch.rand(3), index))


def test_nothing_is_printed(capfd, faulty_program):
    def branches(x):
        return x[:, -1] if x.sum() > 0 else x

    explorer.explore(*faulty_program, lowerings=planted.INDEXING)
    explorer.explore(branches, torch.rand(3, 4))

    assert capfd.readouterr() == ("", "")


def test_loading_needs_neither_torch_nor_tvm(tmp_path, faulty_program):
    report = explorer.explore(*faulty_program, lowerings=planted.INDEXING)
    report.save(tmp_path / "a.irx")
    script = (
        "import sys, explorer; report = explorer.load(sys.argv[1]); repr(report); report.ops;"
        "print(report.findings[0].actual, 'torch' in sys.modules, 'tvm' in sys.modules)"
    )

    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.irx"], text=True)

    assert printed == "(2, 3, 3) False False\n"
    assert explorer.load(tmp_path / "a.irx").report == report.report
