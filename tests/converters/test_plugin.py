"""The converter of docs/extending.md, installed as another package would be."""

import importlib
import re
import sys
from pathlib import Path

import pytest
import torch

import explorer
from explorer.converters import registry

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def install(tmp_path, monkeypatch):
    def put(files, target="numpy_entry:ENTRY"):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        info = tmp_path / "numpy_converter-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: numpy-converter\nVersion: 1\n")
        (group,) = re.findall(r'entry-points\."(.+)"', PAGE)
        (info / "entry_points.txt").write_text(f"[{group}]\nnumpy = {target}\n")
        monkeypatch.syspath_prepend(tmp_path)
        importlib.invalidate_caches()

    yield put
    sys.modules.pop("numpy_entry", None)


def program(x, p):
    return x[:, -1].flip(0), x.index_select(1, p)


ARGS = torch.rand(3, 4), torch.tensor([3, 0])


def test_the_example_works(install):
    install(FILES)

    report = explorer.explore(program, ARGS, converter="numpy")
    refused = explorer.explore(lambda x: x[1:][0], ARGS[0], converter="numpy")

    assert "numpy" in registry.names()
    assert report.report.summary.state == "ok"
    assert "flip = aten.flip.default(select)" in report.report.ir_text
    assert [f.message for f in refused.findings] == [
        "NumPy has no converter for aten.slice.Tensor."
    ]


def test_its_faults_are_found_and_explained(install):
    faulty = (
        FILES["numpy_converter.py"]
        .replace("np.take(x, index, axis)", "np.take(x, [index], axis)", 1)
        .replace("np.flip(x, axes)", "x")
        .replace("np.take(x, index, axis)", "__import__('os').abort()")
    )
    entry = FILES["numpy_entry.py"].replace("numpy_converter:", "faulty_converter:")
    install({"numpy_entry.py": entry, "faulty_converter.py": faulty})

    found = explorer.explore(program, ARGS, converter="numpy").findings

    assert [(f.kind, f.node) for f in found] == [
        ("shape", "select"),
        ("value", "flip"),
        ("crash", "index_select"),
    ]
    assert [f.cause.rule for f in found[:2]] == ["integer-axis-kept", "index-ignored"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("import no_such_module", "does not load .*no_such_module"),
        ("ENTRY = 3", "must be a ConverterEntry or a Converter, not int"),
        (FILES["numpy_entry.py"].replace('name="numpy"', 'name="np"'), "calls itself 'np'"),
        (FILES["numpy_entry.py"].replace('("numpy",)', '("absent",)'), "Run: pip install numpy"),
    ],
)
def test_a_broken_entry_is_named(install, entry, cause):
    install({"numpy_entry.py": entry})

    with pytest.raises(explorer.ExplorerError, match=cause):
        explorer.explore(program, ARGS, converter="numpy")


def test_an_entry_point_may_be_two_functions(install):
    source = (
        "import explorer\nENTRY = explorer.Converter(lambda m, a: m, lambda m, a: m(*a), 'numpy')"
    )
    install({"numpy_entry.py": source})

    assert explorer.explore(program, ARGS, converter="numpy").report.summary.state == "ok"


def test_an_interceptor_that_tells_nothing_of_the_ops_still_gets_a_verdict(install):
    silent = FILES["numpy_converter.py"].replace(
        "Conversion(nodes, bindings,", "Conversion({}, [],"
    )
    entry = FILES["numpy_entry.py"].replace("numpy_converter:", "silent_converter:")
    install(
        {"numpy_entry.py": entry, "silent_converter.py": silent.replace("np.flip(x, axes)", "x")}
    )

    found = explorer.explore(program, ARGS, converter="numpy").findings

    assert [(f.kind, f.node) for f in found] == [("value", "flip")]
