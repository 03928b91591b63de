import dataclasses
import itertools
from xml.etree import ElementTree

import pytest
import torch

import explorer
from explorer.render import svg
from tests import planted

NS = "{http://www.w3.org/2000/svg}"


def draw(report):
    return ElementTree.fromstring(svg.render(report))


def texts(picture):
    return [element.text for element in picture.iter(f"{NS}text")]


def graphs(picture):
    return [group for group in picture.iter(f"{NS}g") if group.get("transform")]


def test_both_graphs_show_the_first_finding_with_its_shapes(faulty_report):
    left, right = graphs(draw(faulty_report))
    assert {"✗ index", "x[:, p, q]", "(2, 3) float32"} <= set(texts(left))
    assert "(2, 3, 3) float32" in texts(right)
    assert len(left.findall(f"{NS}path")) >= 3


@pytest.mark.parametrize("name", ["faulty", "clean", "replay"])
def test_boxes_do_not_overlap(name, request):
    for graph in graphs(draw(request.getfixturevalue(f"{name}_report"))):
        keys = ("x", "y", "width", "height")
        boxes = [[float(rect.get(key)) for key in keys] for rect in graph.iter(f"{NS}rect")]
        assert len(boxes) > 1
        for (x, y, w, h), (x2, y2, w2, h2) in itertools.combinations(boxes, 2):
            assert x + w <= x2 or x2 + w2 <= x or y + h <= y2 or y2 + h2 <= y


def test_a_stand_in_does_not_pass_for_the_converters_work():
    report = explorer.explore(
        lambda x, m: x[m], (torch.ones(2, 3), torch.tensor([True, False])), lowerings=planted.INDEX
    )
    left, right = graphs(draw(report.report))
    assert ["✗ index", "x[m]", "(?, 3) float32"] in map(texts, left)
    assert ["✗ index", "not converted"] in map(texts, right)
    assert len(right.findall(f"{NS}path")) == len(left.findall(f"{NS}path"))


def test_a_large_model_gives_a_small_picture(faulty_report):
    node, binding = faulty_report.nodes[0], faulty_report.bindings[0]
    users = [f"user_{i}" for i in range(3000)]
    nodes = [dataclasses.replace(node, name=name, role="op", inputs=["index"]) for name in users]
    bindings = [dataclasses.replace(binding, name=name, node="index") for name in users]
    picture = draw(
        dataclasses.replace(
            faulty_report,
            nodes=faulty_report.nodes + nodes,
            bindings=bindings + faulty_report.bindings,
        )
    )
    assert "✗ index" in texts(picture)
    assert any(text.startswith("PyTorch (7 of 3,0") for text in texts(picture))
    assert len(ElementTree.tostring(picture)) < 20_000


def test_user_text_stays_text(with_user_text):
    picture = draw(with_user_text('</text><script>"&\x00\uffff\\N'))
    tags = {element.tag.removeprefix(NS) for element in picture.iter()}
    assert tags == {"svg", "g", "rect", "text", "tspan", "path", "polygon"}
    assert r'</text><script>"&\x00\uffff\N' in texts(picture)
