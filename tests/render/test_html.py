import base64
import dataclasses
import hashlib
import json
from html.parser import HTMLParser

import pytest

from explorer import ExplorerError
from explorer.render import assets, html
from explorer.report import irx

MARKUP = "</script></title><!--<script><img src=x onerror=f()>&amp;\u2028"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], {}
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.tags and data.strip():
            tag, attributes = self.tags[-1]
            self.texts[attributes.get("type", tag)] = data


def test_the_page_holds_the_whole_report(faulty_report):
    data = json.loads(Page(html.render(faulty_report)).texts["application/json"])
    assert irx.from_json(data) == faulty_report


def test_markup_in_a_report_adds_no_element(faulty_report):
    summary = dataclasses.replace(faulty_report.summary, headline=MARKUP)
    hostile = dataclasses.replace(faulty_report, title=MARKUP, summary=summary, ir_text=MARKUP)
    page = Page(html.render(hostile))
    assert page.tags == Page(html.render(faulty_report)).tags
    assert page.texts["title"].startswith(MARKUP)
    assert irx.from_json(json.loads(page.texts["application/json"])) == hostile


def test_the_policy_allows_only_the_pages_own_script(faulty_report):
    page = Page(html.render(faulty_report))
    (policy,) = [attributes["content"] for _, attributes in page.tags if "http-equiv" in attributes]
    digest = base64.b64encode(hashlib.sha256(page.texts["module"].encode()).digest()).decode()
    assert policy.startswith(f"default-src 'none'; script-src 'sha256-{digest}'")


@pytest.mark.parametrize(
    "name", ["Graphviz", "Expat", "fzstd", "preact", "d3-zoom", "schemasafe", "PScript"]
)
def test_the_page_carries_the_notices(faulty_report, name):
    assert name in Page(html.render(faulty_report)).texts["pre"]


def test_a_missing_build_says_how_to_make_it(faulty_report, monkeypatch, tmp_path):
    monkeypatch.setattr(assets, "STATIC", tmp_path)
    with pytest.raises(ExplorerError, match=r"view is not built.*npm run build"):
        html.render(faulty_report)
