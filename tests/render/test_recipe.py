"""What the static forms say of a recipe, and of a converter that lists no IR."""

import dataclasses
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from explorer.render import markdown, svg, text
from explorer.render.comparison import text as comparison_text
from explorer.report.model import RecipeInfo
from explorer.tools.comparing.rows import changes
from tests.render.variants import unlisted, with_recipe

NAMED = "options: dynamo=False, opset_version=17 · runtime: providers='a' · environment: old"


@pytest.mark.parametrize("view", [text, markdown, svg])
def test_a_recipe_is_named_unless_it_is_the_default(view, faulty_report):
    assert NAMED in view.render(with_recipe(faulty_report))
    default = dataclasses.replace(faulty_report, recipe=RecipeInfo())
    assert view.render(default) == view.render(dataclasses.replace(faulty_report, recipe=None))


def test_a_comparison_names_each_sides_recipe(faulty_report):
    shown = comparison_text.render(changes(faulty_report, with_recipe(faulty_report)))
    assert shown.count(NAMED) == 1


def test_a_recipe_stays_text(faulty_report):
    report = with_recipe(faulty_report, "<b>[a](b)\x1b[2J")
    assert "<b>[a](b)\\x1b[2J" in text.render(report)
    assert "&lt;b&gt;[a](b)" in MarkdownIt().render(markdown.render(report))
    assert "<b>[a](b)" in "".join(ElementTree.fromstring(svg.render(report)).itertext())


def test_a_converter_with_no_listing_gets_no_empty_column_or_pane(faulty_report):
    report = unlisted(faulty_report)
    assert "| Place | PyTorch | Status |" in markdown.render(report)
    lines = list(ElementTree.fromstring(svg.render(report)).itertext())
    assert "mine gives no graph to set beside it." in lines
    assert "IR" not in lines
    assert "     mine     (2, 3, 3)" in text.render(report)
