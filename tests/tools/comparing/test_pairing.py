"""Which reports are of one program, and which of their ops belong together."""

import json
import re
from dataclasses import replace

import pytest
import torch

import explorer
from explorer import Exploration
from explorer.report import irx
from explorer.report.model import Finding, Summary


def compare(a, b):
    return explorer.compare(Exploration(a), Exploration(b))


def shapes_of(program, shape=(4, 4)):
    return explorer.explore(program, torch.zeros(shape), check="shapes").report


def other_torch(report):
    return replace(report, versions=report.versions | {"torch": "9.0"})


def renamed(report):
    """As another exporter might name them: `index` and `index_1` change places."""
    names = {"index": "index_1", "index_1": "index", "select": "picked", "slice_1": "slice"}
    data = irx.to_json(report)
    for key in "nodes", "bindings", "findings", "unchecked":
        text = re.sub(r'(?<!\.)\b\w+(?=")', lambda m: names.get(m[0], m[0]), json.dumps(data[key]))
        data[key] = json.loads(text)
    for node in data["nodes"]:
        head, bracket, rest = node["call"].partition("(" if node["role"] != "output" else " ")
        node["call"] = (
            head + bracket + re.sub(r"\w+(?=[,)])", lambda m: names.get(m[0], m[0]), rest)
        )
    return irx.from_json(data)


def with_ops(report, change):
    return replace(report, nodes=[change(n) if n.role == "op" else n for n in report.nodes])


@pytest.fixture(scope="module")
def first_row():
    return shapes_of(lambda x: x[0])


@pytest.mark.parametrize(
    ("program", "shape", "message"),
    [
        (lambda x: x[0], (5, 4), r"the input x is \(4, 4\) float32 in a and \(5, 4\) float32 in b"),
        (lambda x: x[1], (4, 4), r"a has `x\[0\]` \(select\(x, 0, 0\), line \d+\), b has `x\[1\]`"),
        (lambda x: x.sum(0), (4, 4), r"aten.select.int.* b has `x.sum\(0\)` \(aten.sum"),
        (lambda x: x[0].relu(), (4, 4), r"a has `return select`, b has `x\[0\].relu\(\)`"),
    ],
)
def test_another_program_is_refused_by_its_first_difference(first_row, program, shape, message):
    other = shapes_of(program, shape)
    with pytest.raises(explorer.ExplorerError, match=f"different programs: .*{message}"):
        compare(first_row, other)
    with pytest.raises(explorer.ExplorerError, match="different programs"):
        compare(first_row, other_torch(other))


def moved(node):
    return replace(node, source=replace(node.source, line=node.source.line + 1, file="other.py"))


def without_columns(node):
    return replace(node, source=replace(node.source, expression="", columns=None))


@pytest.mark.parametrize(
    "change",
    [
        lambda node: node,
        moved,
        without_columns,
        lambda node: replace(node, source=None),
        lambda node: replace(node, op="getitem"),
    ],
    ids=["names", "lines", "no columns", "no source", "ops"],
)
def test_ops_are_paired_whatever_their_names(faulty_report, repaired_report, change):
    ops = compare(faulty_report, with_ops(renamed(other_torch(repaired_report)), change)).ops

    assert list(ops.node_a) == ["index", "select", "index_1", "slice_1"]
    assert list(ops.node_b) == ["index_1", "picked", "index", "slice"]
    assert list(ops.change) == ["fixed", "fixed", "fixed", "same"]
    assert ops.attrs["b"] == "repaired, torch 9.0"


def test_an_op_with_no_partner_is_shown_as_such(faulty_report, repaired_report):
    other = renamed(other_torch(repaired_report))
    select = next(node for node in other.nodes if node.name == "picked")
    halves = [replace(select, name=name, op="aten.narrow.default") for name in ("picked", "more")]
    nodes = [part for node in other.nodes for part in (halves if node is select else [node])]

    ops = compare(faulty_report, replace(other, nodes=nodes)).ops

    unpaired = ops[ops.expression == "x[:, :, -1]"]
    assert sorted(zip(unpaired.status_a, unpaired.status_b, strict=True)) == [
        ("finding", "unpaired"),
        ("unpaired", "ok"),
        ("unpaired", "ok"),
    ]
    assert set(unpaired.change) == {"not known"}
    assert list(ops.change).count("fixed") == 2


def test_a_side_with_no_graph_fixes_nothing(faulty_report):
    failure = Finding("capture", None, None, "Export failed.", detail="Traceback")
    empty = replace(faulty_report, nodes=[], bindings=[], findings=[failure], unchecked=[])

    ops = compare(faulty_report, empty).ops

    assert (ops.expression[0], ops.kind_b[0]) == ("The whole program", "capture")
    assert set(ops.status_b[1:]) == {"unpaired"}
    assert "fixed" not in set(ops.change)
    with pytest.raises(explorer.ExplorerError, match="a is of Faulty and b of other"):
        compare(faulty_report, replace(empty, title="other"))


def test_a_finding_on_the_whole_program_has_a_row(repaired_report):
    finding = Finding("value", "output", "output", "No op is wrong alone.")
    summary = Summary("findings", "1 finding", "")
    wrong = replace(repaired_report, findings=[finding], summary=summary)

    last = compare(repaired_report, wrong).ops.iloc[-1]

    assert (last.expression, last.change, last.kind_b) == ("The whole program", "broken", "value")
