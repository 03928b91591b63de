"""The user's own lowerings."""

import importlib
import threading

import pytest
import torch
from tvm import relax

import explorer
from tests import planted


def last(x):
    return x[:, -1]


def wrapping_select(node, importer):
    x, axis, index = importer.retrieve_args(node)
    print("axis", axis, "of", tuple(node.args[0].meta["val"].shape))
    return importer.block_builder.emit(relax.op.take(x, relax.const(index), axis, mode="wrap"))


@pytest.mark.parametrize("key", ["select.int", "aten.select.int", torch.ops.aten.select.int])
def test_a_lowering_repairs_the_fault_and_its_prints_are_kept(key):
    report = explorer.explore(last, torch.rand(3, 4), lowerings={key: wrapping_select}).report

    assert (report.summary.state, report.lowerings.name) == ("ok", "custom")
    assert report.nodes[1].notes == ["Printed while lowering:\naxis 1 of (3, 4)"]


def test_a_misspelt_key_is_pointed_out():
    lowerings = planted.SELECT | {"selekt.int": wrapping_select}

    report = explorer.explore(last, torch.rand(3, 4), lowerings=lowerings)

    assert not report.ok
    assert "lowerings for selekt.int were not used" in report.report.notes[0]


@pytest.mark.parametrize(
    ("lowering", "message"),
    [
        (lambda node, importer: 1 / 0, "Your lowering raised at this op: ZeroDivisionError"),
        (lambda node, importer: None, "returned NoneType, not a Relax value"),
    ],
)
def test_a_broken_lowering_is_a_finding(lowering, message):
    report = explorer.explore(last, torch.rand(3, 4), lowerings={"select.int": lowering})

    assert [finding.kind for finding in report.findings] == ["convert"]
    assert message in report.findings[0].message


def test_an_edited_module_takes_effect_in_the_running_worker(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    messages = []
    for word in "first", "second version":
        (tmp_path / "my_rules.py").write_text(f"def rule(node, importer): raise KeyError({word!r})")
        importlib.invalidate_caches()
        rule = importlib.reload(importlib.import_module("my_rules")).rule
        report = explorer.explore(last, torch.rand(3, 4), lowerings={"select.int": rule})
        messages.append(report.findings[0].message.rpartition(": ")[2])

    assert messages == ["'first'", "'second version'"]


@pytest.mark.parametrize(
    ("lowerings", "message"),
    [
        ("replay:nope", "Unknown lowerings 'replay:nope'. Choose from 'stock'"),
        ({"select": wrapping_select}, "TVM's key is 'select.int'"),
        ({"select.int": 3}, r"must be a function of \(node, importer\)"),
        ({"select.int": lambda node: 0}, r"must be a function of \(node, importer\)"),
        ({"select.int": lambda n, i, lock=threading.Lock(): 0}, "cannot be sent"),  # noqa: B008
    ],
)
def test_bad_lowerings_are_refused(lowerings, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.explore(last, torch.rand(3, 4), lowerings=lowerings)


def test_the_full_error_places_a_lowering_that_is_in_no_file():
    scope = {}
    exec(compile("def rule(node, importer):\n    1 / 0", "<cell 3>", "exec"), scope)
    report = explorer.explore(last, torch.rand(3, 4), lowerings={"select.int": scope["rule"]})

    assert report.findings[0].detail.endswith(":2 in rule")


def test_a_lowering_that_holds_ir_which_tvm_cannot_pickle_is_refused():
    index = relax.const(-1)

    def select(node, importer):
        return relax.op.take(importer.env[node.args[0]], index, 1, mode="wrap")

    with pytest.raises(explorer.ExplorerError, match=r"TVM crashes .* inside the function"):
        explorer.explore(last, torch.rand(3, 4), lowerings={"select.int": select})


def test_your_lowerings_can_be_checked_together_with_the_repaired_ones():
    mixed = explorer.convert_map() | {"select.int": wrapping_select}

    report = explorer.explore(lambda x: x[:, -1][x[:, 0] > 2], torch.eye(3) * 3, lowerings=mixed)

    assert (report.ok, report.report.notes) == (True, [])
    assert any("axis 1 of" in note for node in report.report.nodes for note in node.notes)
