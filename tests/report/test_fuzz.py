"""A damaged .irx file is refused in plain words, or else it opens and can be shown."""

import json
import random

import pytest

import explorer
from tests.report.damage import STORED, damaged


@pytest.mark.parametrize("rounds", [40, pytest.param(700, marks=pytest.mark.corpus)])
@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_random_damage(stored, rounds, tmp_path):
    chance, path, opened = random.Random(stored.name), tmp_path / "damaged.irx", 0
    for _ in range(rounds):
        path.write_bytes(damaged(stored.read_bytes(), chance))
        try:
            document = explorer.load(path)
        except explorer.ExplorerError as error:
            assert str(path) in str(error)  # noqa: PT017
            continue
        opened += 1
        repr(document)
        for suffix in ".irx", ".md", ".svg", ".html":
            if suffix != ".svg" or stored.stem.startswith(("report", "lesson")):
                document.save(tmp_path / f"again{suffix}")
    assert 0 < opened < rounds


@pytest.mark.parametrize("depth", [64, 100_000])
def test_deep_nesting_is_refused(depth, tmp_path):
    path = tmp_path / "deep.irx"
    path.write_text(f'{STORED[0].read_text().rstrip()[:-1]}, "a": {"[" * depth}{"]" * depth}}}')

    with pytest.raises(explorer.ExplorerError, match="nested more than 64 levels"):
        explorer.load(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    path = tmp_path / "huge.irx"
    with path.open("wb") as file:
        file.truncate(1 << 40)  # sparse, and more than could be read

    with pytest.raises(explorer.ExplorerError, match="larger than 512 MiB"):
        explorer.load(path)


def test_a_shape_of_too_many_axes_is_refused(tmp_path):
    data = json.loads(STORED[0].with_stem("report").read_text())
    data["findings"][0]["actual"] = [1] * 129
    (tmp_path / "long.irx").write_text(json.dumps(data))

    with pytest.raises(explorer.ExplorerError, match="length <= 128"):
        explorer.load(tmp_path / "long.irx")
