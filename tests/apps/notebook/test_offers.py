"""What the converter picker offers, and the kernel's end of picking one."""

import pytest

import explorer
from explorer import gallery
from explorer.apps.notebook.offers import offers
from explorer.converters import registry
from tests.apps.notebook.test_widget import ask, widget_of


def view(name, **options):
    return widget_of(explorer.explore(*gallery.build(name), **options))


def pick(widget, key):
    done, _ = ask(widget, type="convert", id=1, converter=key)
    assert done["error"] is None
    return widget.report


def test_with_one_environment_each_converter_is_offered_once_with_what_it_lacks():
    lacks = {offer.key: offer.lack for offer in offers("tvm", None)}

    assert "python=" in lacks.pop("relay")
    assert set(lacks.values()) == {None}


@pytest.mark.parametrize(
    ("environment", "converter", "there"),
    [("relay-0.19", "relay", {"relay"}), ("tvm-0.25", "tvm", {"tvm", "tvm-fx"})],
)
def test_another_environment_serves_only_the_converters_that_it_has(
    old_python, environment, converter, there
):
    python = str(old_python(environment))
    places = {offer.key: offer.python for offer in offers(converter, python)}

    assert there <= {key for key, place in places.items() if place == python}
    assert places["coreml"] is None
    assert places["tvm here" if "tvm" in there else "tvm"] is None


def test_picking_switches_between_two_versions(old_python):
    widget = view("scatter", python=old_python("tvm-0.26"))

    reports = [pick(widget, key) for key in ("tvm here", "tvm")]

    shown = [(report["versions"]["TVM"][:4], report["summary"]["state"]) for report in reports]
    assert shown == [("0.27", "ok"), ("0.26", "findings")]


@pytest.mark.live_bug
@pytest.mark.corpus
def test_picking_reaches_every_converter(old_python):
    widget = view("rows_negative", converter="relay", python=old_python("relay-0.19"))

    for name, entry in registry.CONVERTERS.items():
        report = pick(widget, name)
        assert (report["converter"]["name"], report["converter"]["ir"]) == (name, entry.info.ir)
        assert report["ir_text"]
        assert bool(report["findings"]) == (name in ("tvm", "tvm-fx", "relay")), name
