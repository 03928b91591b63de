import dataclasses
from types import SimpleNamespace

import pytest

import explorer
from explorer import gallery
from explorer.render import drafts
from explorer.render.progress import Progress
from explorer.report import irx


@pytest.fixture(scope="module")
def stages():
    """A right program's draft once shapes are known, its draft at the very end, and its report."""
    seen = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Progress, "follow", lambda _, so_far: seen.extend([so_far(), so_far]))
        report = explorer.explore(*gallery.build("slice_step")).report
    return seen[0], seen[1](), report


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(drafts, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


def test_a_draft_never_passes_for_correct(stages):
    early, late, final = stages
    assert final.summary.state == "ok"
    assert {node.status for node in early.nodes if node.role == "op"} == {"unchecked"}
    assert {node.status for node in late.nodes if node.role == "op"} == {"ok"}
    for draft in early, late:
        assert (draft.summary.state, draft.bindings) == ("incomplete", final.bindings)
        assert irx.from_json(irx.to_json(draft)) == draft


def test_a_quick_check_sends_nothing_and_a_slow_one_only_what_changed(stages, clock):
    early, late, _ = stages
    shown = [early]
    sender = drafts.Drafts(lambda: shown[-1])
    for clock.seconds in 0, drafts.DELAY, drafts.SMALL_DELAY - 0.1:
        assert sender.message() is None
    clock.seconds = drafts.SMALL_DELAY
    assert irx.from_json(sender.message()["report"]) == early
    clock.seconds += 60
    assert sender.message() is None
    shown.append(late)
    clock.seconds += 60
    names = {node["name"] for node in sender.message()["revision"]["nodes"]}
    assert names >= {node.name for node in late.nodes if node.role == "op"}
    assert not names & {node.name for node in late.nodes if node.role == "input"}


def test_a_large_program_is_shown_sooner(stages, clock):
    large = dataclasses.replace(stages[0], nodes=stages[0].nodes * drafts.SMALL)
    sender = drafts.Drafts(lambda: large)
    clock.seconds = drafts.DELAY
    assert "report" in sender.message()
