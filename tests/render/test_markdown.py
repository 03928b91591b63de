import dataclasses

import pytest
from markdown_it import MarkdownIt

from explorer.render import markdown


def parse(report):
    return MarkdownIt().enable(["table", "strikethrough"]).parse(markdown.render(report))


def prose(tokens):
    return ["".join(child.content for child in t.children) for t in tokens if t.type == "inline"]


def inline_types(tokens):
    return [child.type for token in tokens for child in token.children or ()]


def test_each_finding_has_its_message_and_its_evidence(faulty_report):
    tokens = parse(faulty_report)
    fences = [token.content for token in tokens if token.type == "fence"]
    for finding, fence in zip(faulty_report.findings, fences, strict=True):
        assert finding.message in prose(tokens)
        assert finding.source.text in fence


def test_the_table_has_a_row_for_each_indexing_op(faulty_report):
    tokens = parse(faulty_report)
    assert sum(token.type == "tr_open" for token in tokens) == 1 + 4
    assert {"x[:, p, q]", "x[:, :, -1]", "x[m]", "x[1:]"} <= set(prose(tokens))


def test_a_long_table_keeps_the_findings(faulty_report):
    right = next(node for node in faulty_report.nodes if node.indexing and node.status == "ok")
    padding = [dataclasses.replace(right, name=f"slice_{i}00") for i in range(1, 500)]
    cells = prose(parse(dataclasses.replace(faulty_report, nodes=padding + faulty_report.nodes)))
    assert cells.count("finding") == 3
    assert "453 more are left out." in cells


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x> &amp; [a](b) ![c](d)",
        "x[a | b] * __y__ * ~~z~~ \\",
        "``` `code` ````",
        "# title",
        "- item",
        "1. item",
        "> quote",
        "---",
    ],
)
def test_user_text_stays_text(text, with_user_text):
    tokens, harmless = parse(with_user_text(text)), parse(with_user_text("word"))
    assert [token.type for token in tokens] == [token.type for token in harmless]
    assert inline_types(tokens) == inline_types(harmless)
    assert set(inline_types(tokens)) <= {"text", "code_inline"}
    assert prose(tokens) == [line.replace("word", text) for line in prose(harmless)]
