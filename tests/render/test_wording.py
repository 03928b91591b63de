"""What every static view must say, whatever its format."""

import dataclasses

import pytest

from explorer.render import markdown, svg, text
from explorer.report.model import Finding

pytestmark = pytest.mark.parametrize("view", [text, markdown, svg], ids=["text", "markdown", "svg"])


def test_a_replay_is_labelled(view, replay_report, faulty_report):
    assert "Replay, not what TVM does today" in view.render(replay_report)
    assert "Replay" not in view.render(faulty_report)


def test_an_incomplete_check_does_not_read_as_correct(view, incomplete_report):
    shown = view.render(incomplete_report)
    assert f"! {incomplete_report.summary.headline}" in shown
    assert "Not checked" in shown
    assert "✓" not in shown


def test_a_clean_report_reads_as_correct(view, clean_report):
    shown = view.render(clean_report)
    assert f"✓ {clean_report.summary.headline}" in shown
    assert "Not checked" not in shown


def test_a_program_that_could_not_be_captured_still_shows(view, faulty_report):
    finding = Finding("capture", None, None, "PyTorch cannot export it")
    report = dataclasses.replace(faulty_report, nodes=[], bindings=[], findings=[finding])
    assert "PyTorch cannot export it" in view.render(report)
