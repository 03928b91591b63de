"""Every slow test gets its turn, and a commit always takes the same ones."""

import subprocess
from collections import Counter

from tests import sampling

CASES = [f"test_a.py::test_many[{number}]" for number in range(3 * sampling.SHARES)]


def test_each_share_gets_as_many_cases_whatever_else_is_collected():
    shares = list(sampling.deal(CASES))

    assert Counter(shares) == dict.fromkeys(range(sampling.SHARES), 3)
    assert list(sampling.deal(["test_b.py::test_other", *CASES]))[1:] == shares


def test_the_share_follows_the_commit_and_not_the_edits_since(tmp_path):
    def git(*arguments):
        who = "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"
        subprocess.run(["git", *who, *arguments], cwd=tmp_path, check=True, capture_output=True)

    git("init")
    (tmp_path / "explorer").mkdir()
    shares = []
    for number in range(8):
        git("commit", "--allow-empty", f"--message={number}")
        shares.append(sampling.share_of_commit(tmp_path))
        (tmp_path / "explorer" / "a.py").write_text(f"A = {number}")
        assert sampling.share_of_commit(tmp_path) == shares[-1]

    assert len(set(shares)) > 1


def test_outside_a_clone_it_follows_the_sources(tmp_path):
    def share(number):
        (tmp_path / "explorer" / "a.py").write_text(f"A = {number}")
        return sampling.share_of_commit(tmp_path)

    (tmp_path / "explorer").mkdir()

    assert share(0) == share(0)
    assert set(map(share, range(500))) == set(range(sampling.SHARES))
