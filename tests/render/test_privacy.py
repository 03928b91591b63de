"""What is meant for posting holds no element of the user's inputs or weights."""

import math
import re

import numpy as np
import pytest
import torch
from tvm import relax

import explorer
from explorer.render import issue
from explorer.report.privacy import words_of
from explorer.tools.reproduce import trial
from tests import planted

SECRET = "731"
X = 7310.25 + torch.arange(12.0).reshape(3, 4) / 16
LONG = torch.rand(1000)


@pytest.fixture
def posted(tmp_path, monkeypatch):
    """The text of a `.md` file. Trying a script takes a process, and other tests do that."""
    monkeypatch.setattr(trial, "ending_of", lambda *_: trial.Ending("It is killed.", -11))
    monkeypatch.setattr(trial, "require_same_reason", lambda *_: None)

    def text(document, **options):
        document.save(tmp_path / "posted.md", **options)
        return (tmp_path / "posted.md").read_text()

    return text


def last(x):
    return x[:, -1]


@pytest.fixture(scope="module")
def last_column():
    return explorer.explore(last, X, lowerings=planted.SELECT)


def negated(node, importer):
    return importer.block_builder.emit(relax.op.negative(importer.env[node.args[0]]))


def test_an_issue_shows_made_up_elements_in_place_of_the_users(last_column, posted):
    text = posted(last_column)

    assert SECRET in str(last_column)
    assert SECRET not in text
    assert "position  PyTorch" in text.partition("To reproduce")[2]
    assert SECRET in posted(last_column, redact=False)


def test_a_loaded_report_says_what_has_no_element_in_it(last_column, posted, tmp_path):
    last_column.save(tmp_path / "report.irx")
    text = posted(explorer.load(tmp_path / "report.irx"))

    assert SECRET not in text
    assert "3 of 3 elements differ" in text
    assert "Negative index not wrapped" in text


def test_an_index_is_in_neither_the_script_nor_the_cause(posted):
    args = LONG, torch.tensor([-731, 731])
    report = explorer.explore(lambda x, p: x[p], args, lowerings=planted.INDEX)
    text = posted(report)

    assert SECRET in str(report)
    assert SECRET not in text
    assert "To reproduce" in text


SCALE = 0.731
TABLE = np.array([0.731, 1.731], dtype=np.float32)


@pytest.mark.parametrize(
    ("program", "args"),
    [
        (lambda x, scale: x * (scale + 1), (torch.ones(2), SCALE)),
        (lambda x: x * torch.tensor(TABLE), (torch.ones(2),)),
    ],
    ids=["argument", "numpy"],
)
def test_numbers_that_are_no_tensors_are_made_up_too(program, args, posted):
    report = explorer.explore(program, args, lowerings={"mul.Tensor": negated})
    script = report.reproducer(next(f for f in report.findings if f.kind == "value"))

    assert SECRET not in script + posted(report)


@pytest.mark.corpus
def test_a_number_that_a_trace_took_from_a_tensor_is_not_quoted(posted):
    def program(cache, position):
        return cache[int(position)]

    args, options = (LONG, torch.tensor(731)), {"dynamo": False}
    report = explorer.explore(program, args, converter="onnx", options=options)

    assert "position = 73" in str(report)
    assert "a further one is not" in posted(report)
    assert not re.search(r"\b73\d\b", posted(report))


def negates_outside(node, importer, *, bound=50_000.0):
    x = importer.env[node.args[0]]
    inside = relax.op.less(x, relax.const(bound))
    return importer.block_builder.emit(relax.op.where(inside, relax.op.nn.relu(x), -x))


def test_a_fault_of_large_numbers_gets_a_script_with_round_ones(posted):
    x = torch.tensor([1.0, 73100.5])
    report = explorer.explore(torch.relu, x, lowerings={"relu.default": negates_outside})

    assert "100000.0" in report.reproducer()
    assert SECRET not in posted(report)


def test_a_fault_of_the_users_own_numbers_gets_no_script(posted):
    def relu(node, importer, *, unlucky=7310.25):
        x = importer.env[node.args[0]]
        is_it = relax.op.equal(x, relax.const(unlucky))
        return importer.block_builder.emit(relax.op.where(is_it, -x, relax.op.nn.relu(x)))

    text = posted(explorer.explore(torch.relu, X[0, :2], lowerings={"relu.default": relu}))

    assert SECRET not in text
    assert "Pass redact=False" in text


def quoting(module, args, **options):
    if args[0].max() > 1000:
        raise ValueError(f"no rule for {args[0].long().tolist()}")
    return module


def test_a_converters_error_is_cut_short_in_issues_and_comparisons(last_column, posted):
    converter = explorer.Converter(quoting, lambda module, args: module(*args))
    report = explorer.explore(last, X, converter=converter, options={"like": X})

    assert SECRET in report.findings[0].message
    for text in issue.render(report.report), posted(explorer.compare(last_column, report)):
        assert SECRET not in text
        assert "no rule for" in text


def test_a_comparison_quotes_no_element(last_column, posted):
    both = explorer.compare(last_column, last_column)

    assert SECRET in str(both)
    assert SECRET not in posted(both)


def test_a_survey_quotes_no_element(posted):
    def refusing(x):
        raise ValueError(f"bad value {x[0, 0]}")

    survey = explorer.survey({"mine": (refusing, (X,))}, converters=["tvm"])
    text = posted(survey)

    assert SECRET not in text
    assert "bad value" in text


@pytest.mark.parametrize("element", [3, -0.5, ".5", "1e-07", True, math.nan, -math.inf])
def test_a_text_ends_at_its_first_element(element):
    assert words_of(f"float32 add_1 got [{element}] here") == "float32 add_1 got […"
