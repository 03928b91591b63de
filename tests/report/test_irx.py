import json
import subprocess
import sys

import pytest

from explorer import ExplorerError
from explorer.report import irx
from explorer.report.shape import Shape
from explorer.tools.comparing.rows import changes


@pytest.fixture
def read(tmp_path):
    def read_bytes(content):
        path = tmp_path / "report.irx"
        path.write_bytes(content)
        return irx.read(path)

    return read_bytes


@pytest.mark.parametrize("name", ["faulty", "clean", "replay", "incomplete"])
def test_a_report_survives_the_round_trip(name, request, read):
    report = request.getfixturevalue(f"{name}_report")
    assert read(irx.dumps(report).encode()) == report


def test_shapes_come_back_as_shapes(replay_report, read):
    expected = read(irx.dumps(replay_report).encode()).findings[0].expected
    assert isinstance(expected, Shape)
    assert str(expected).startswith("(?, 1, ")


def test_a_file_saved_again_by_an_editor_still_opens(with_user_text, read):
    report = with_user_text("größe 模型")
    text = json.dumps(irx.to_json(report), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert read(text.encode("utf-8-sig")) == report


def test_fields_from_a_later_release_are_ignored(clean_report):
    assert irx.from_json({**irx.to_json(clean_report), "added_later": 1}) == clean_report


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.999])
def test_a_truncated_file_is_called_cut_short(kept, faulty_report, read):
    content = irx.dumps(faulty_report).encode()
    with pytest.raises(ExplorerError, match="cut short"):
        read(content[: int(len(content) * kept)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04\xff\xfe", "is not an IR Explorer report"),
        (b"\x80\x04K\x01.", "is not an IR Explorer report"),
        (b"[" * 100_000, "is not an IR Explorer report"),
        (b'{"cells": []}', "is JSON, but not an IR Explorer report"),
        (b"[]", "is JSON, but not an IR Explorer report"),
    ],
    ids=["empty", "zip", "pickle", "nested", "notebook", "list"],
)
def test_a_foreign_file_is_refused(content, message, read):
    with pytest.raises(ExplorerError, match=message):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ExplorerError, match=r"Cannot read .*absent\.irx"):
        irx.read(tmp_path / "absent.irx")


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["version"], irx.VERSION + 1, "Upgrade ir-explorer"),
        (["version"], "1", "no valid format version"),
        (["version"], True, "no valid format version"),
        (["nodes"], None, r"damaged.*\$\.nodes"),
        (["findings", 0, "kind"], "mystery", "damaged.*mystery"),
        (["findings", 0, "expected"], [1.5], "damaged"),
        (["findings", 0, "node"], "ghost", "refers to 'ghost'"),
        (["bindings", -1, "inputs"], ["ghost"], "refers to 'ghost'"),
        (["findings", 0, "axes", 0, "actual"], 9, "names an axis"),
        (["findings"], [], "verdict contradicts"),
    ],
)
def test_a_damaged_report_says_what_is_wrong(keys, value, message, faulty_report):
    data = parent = irx.to_json(faulty_report)
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    with pytest.raises(ExplorerError, match=message):
        irx.from_json(data)


def test_loading_and_showing_need_neither_torch_nor_tvm(faulty_report, tmp_path):
    (tmp_path / "a.irx").write_text(irx.dumps(faulty_report), encoding="utf-8")
    script = """
import sys, explorer
loaded = explorer.load("a.irx")
repr(loaded), loaded.ops, loaded.save("a.svg"), loaded.save("a.md")
print(len(loaded.findings), {"torch", "tvm"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "3 set()\n"


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["rows", 0, "change"], "fixed", "calls an op fixed against its own evidence"),
        (["rows", 0, "a", "node"], "ghost", "refers to 'ghost'"),
        (["rows", 0, "a", "findings"], [9], "a finding that it does not hold"),
        (["b", "program", "status"], "ok", "calls 'output' right"),
        (["b", "report", "findings"], [], "verdict contradicts"),
        (["kind"], "later", "Upgrade ir-explorer"),
    ],
)
def test_a_damaged_comparison_says_what_is_wrong(keys, value, message, faulty_report):
    data = parent = irx.to_json(changes(faulty_report, faulty_report))
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    with pytest.raises(ExplorerError, match=message):
        irx.from_json(data)
