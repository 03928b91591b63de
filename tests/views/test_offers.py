"""What the converter picker offers for a report that was made with `python=`."""

import pytest

from explorer.views.offers import offers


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
