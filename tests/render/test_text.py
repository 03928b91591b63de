import dataclasses

from explorer.render import text
from explorer.report.model import Unchecked


def test_every_finding_has_its_place_and_source_line(faulty_report):
    shown = text.render(faulty_report)
    assert shown.startswith(f"✗ {faulty_report.summary.headline}")
    for finding in faulty_report.findings:
        assert f"{finding.kind}: {finding.node} ({finding.op})" in shown
        assert f"conftest.py:{finding.line}" in shown
        assert f"{finding.line} | {finding.source.text}" in shown


def test_the_expression_is_underlined(faulty_report):
    lines = text.render(faulty_report).splitlines()
    row = next(i for i, line in enumerate(lines) if "paired = " in line)
    assert lines[row][lines[row + 1].index("^") : len(lines[row + 1])] == "x[:, p, q]"


def test_shapes_line_up_and_the_extra_axis_is_marked(faulty_report):
    lines = ["PyTorch  (2,    3)", "Relax    (2, 3, 3)", "             ^"]
    assert "".join(f"     {line}\n" for line in lines) in text.render(faulty_report)


def test_the_first_mismatches_are_listed(faulty_report):
    rows = [" ".join(line.split()) for line in text.render(faulty_report).splitlines()]
    first = faulty_report.findings[1].values.first[0]
    assert f"{first.position} {first.expected} {first.actual}" in rows


def test_one_reason_is_given_once(incomplete_report):
    gaps = [Unchecked(f"values of op_{i}", "too large") for i in range(300)]
    shown = text.render(dataclasses.replace(incomplete_report, unchecked=gaps))
    assert shown.count("large") == 1
    assert "values of op_4 and 295 more: too large" in " ".join(shown.split())


def test_user_text_cannot_steer_the_terminal(with_user_text):
    shown = text.render(with_user_text("a\x1b[2J\r\x9b\u202eb größe"))
    assert not set(shown) & set("\x1b\r\x9b\u202e")
    assert r"a\x1b[2J\r\x9b\u202eb größe" in shown


def test_only_stock_indexing_findings_point_to_the_repair(
    faulty_report, clean_report, replay_report
):
    as_if_stock = dataclasses.replace(faulty_report, lowerings=clean_report.lowerings)
    assert 'lowerings="repaired"' in text.render(as_if_stock)
    for report in faulty_report, clean_report, replay_report:
        assert "repaired" not in text.render(report)
