"""TVM 0.25 and 0.26 through `python=`, against each of them used as its manual says."""

import json
import os
import platform
import subprocess
from pathlib import Path

import pytest
import torch

import explorer
from explorer import gallery
from tests.sampling import batches
from tests.test_gallery import CAUSES, FAULTS

HERE = Path(__file__).parent

# Where each differs from 0.27.
ITEM = "convert", "aten._local_scalar_dense.default"  # of a tensor with no axis
BEFORE_27 = {
    "rows_0d_index": [ITEM, *FAULTS["rows_0d_index"]],
    "slice_bounds_in_tensors": [ITEM, ITEM, *FAULTS["slice_bounds_in_tensors"]],
    "scatter": [("convert", "aten.scatter.src")],
    "diagonal": [("convert", "aten.diagonal.default")],
}
MASKED = {
    name: [("build", "aten.masked_select.default")]
    for name in ("masked_select", "masked_select_broadcast")
}
DIFFERENCES = {"0.26": BEFORE_27, "0.25": BEFORE_27 | MASKED}
SAMPLE = ["int_negative", "rows", "pair_separated", "mask_1d", "masked_select", "scatter"]
WHOLE = batches(gallery.names())


@pytest.fixture(scope="module", params=list(DIFFERENCES))
def release(request):
    return request.param


@pytest.fixture(scope="module")
def python(old_python, release):
    return old_python(f"tvm-{release}")


def explore(name, python, **options):
    return explorer.explore(*gallery.build(name), python=python, **options)


def plain_verdicts(python, names):
    variables = os.environ | {"PYTHONPATH": str(HERE.parents[1])}
    command = [python, HERE / "plain_tvm.py", *names]
    return json.loads(subprocess.check_output(command, env=variables).splitlines()[-1])


@pytest.mark.parametrize("names", batches(gallery.names(), 26))
def test_plain_tvm_gets_wrong_just_the_programs_listed(python, release, names):
    faults = FAULTS | DIFFERENCES[release]

    assert plain_verdicts(python, names) == {name: name not in faults for name in names}


@pytest.mark.parametrize("names", [pytest.param(SAMPLE, id="always"), *WHOLE])
def test_the_findings_are_those_listed(python, release, names):
    reports = {name: explore(name, python) for name in names}
    faults = FAULTS | DIFFERENCES[release]

    found = {name: [(f.kind, f.op) for f in report.findings] for name, report in reports.items()}
    assert found == {name: faults.get(name, []) for name in names}
    for name, report in reports.items():
        assert not (report.ok and report.unchecked), name
        for finding in report.findings:
            assert finding.file == f"gallery/{name}.py"
            if finding.kind != "build" and finding.op != ITEM[1]:
                assert (finding.cause and finding.cause.rule) == CAUSES.get(name, "refused"), name


def test_a_report_records_the_versions_and_keeps_them(python, release, tmp_path):
    pins = dict(line.split("==") for line in (HERE / f"tvm-{release}.txt").read_text().split())
    explore("int", Path(python).parents[1]).save(tmp_path / "a.irx")  # the folder will do

    report = explorer.load(tmp_path / "a.irx").report

    assert report.versions == {
        "TVM": pins["apache-tvm"],
        "NumPy": pins["numpy"],
        "Python": platform.python_version(),
        "torch": torch.__version__,
        "ir-explorer": explorer.__version__,
    }
    assert "prim_func" in next(node.low_level_ir for node in report.nodes if node.indexing)


def test_version_compares_against_version(python, release):
    old = explore("scatter", python)

    ops = explorer.compare(old, explore("scatter", None)).ops

    assert list(ops.change) == ["fixed"]
    assert ops.attrs["a"] == f"TVM {release}.0"
    assert ops.attrs["b"].startswith("TVM 0.27")


@pytest.mark.parametrize("names", [pytest.param(["put_accumulate_repeats"], id="always"), *WHOLE])
def test_the_repaired_lowerings_are_right(python, names):
    reports = {name: explore(name, python, lowerings="repaired") for name in names}

    # What is left is no indexing: a failure of torch.export's, and these releases' `item`.
    left = {(f.kind, f.op) for r in reports.values() for f in r.findings if f.kind != "capture"}
    assert left <= {ITEM}
    assert [name for name, report in reports.items() if report.ok and report.unchecked] == []


def test_a_replay_shows_its_fault(python):
    (finding,) = explore("mask_1d", python, lowerings="replay:mask-as-integers").findings

    assert (finding.kind, finding.op) == ("shape", "aten.index.Tensor")


def test_kernels_run_on_the_cpu(python):
    report = explore("int_negative", python)

    assert report.run(target="cpu").matches is False
    assert report.run(target="cpu", lowerings="repaired").matches is True


def test_what_the_environment_lacks_is_named_with_its_own_pip(python):
    with pytest.raises(explorer.ExplorerError, match=f"{python} -m pip install pyopencl"):
        explore("rows", python).run(target="opencl")
    with pytest.raises(explorer.ExplorerError, match=f"{python} -m pip install cloudpickle"):
        explore("rows", python, lowerings={"index.Tensor": lambda node, importer: None})


@pytest.mark.parametrize("version", ["0.25", pytest.param("0.26", marks=pytest.mark.corpus)])
def test_the_fx_importer(old_python, version):
    python = old_python(f"tvm-{version}")
    reports = [explore(name, python, converter="tvm-fx") for name in ("rows", "int", "pair")]

    assert [[f.kind for f in r.findings] for r in reports] == [[], ["shape"], ["convert"]]
    assert reports[0].run(target="cpu").matches is True


SAVE_ALTERED = """
import sys, torch, tvm
from tvm.relax.frontend.torch import from_exported_program
model = torch.nn.Sequential(torch.nn.Softmax(0), torch.nn.Tanh())
module = from_exported_program(torch.export.export(model, (torch.rand(3, 3),)))
open(sys.argv[1], "w").write(tvm.ir.save_json(module))
"""


def test_a_module_saved_as_json_is_examined(old_python, tmp_path):
    python, file = old_python("tvm-0.26"), tmp_path / "module.json"
    subprocess.run([python, "-c", SAVE_ALTERED, file], check=True)

    def findings(axis):
        model = torch.nn.Sequential(torch.nn.Softmax(axis), torch.nn.Tanh())
        return explorer.explore(model, torch.rand(3, 3), artifact=file, python=python).findings

    assert [[finding.node for finding in findings(axis)] for axis in (0, 1)] == [[], ["softmax"]]
