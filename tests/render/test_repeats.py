import dataclasses

import pytest

from explorer.render import markdown, svg, text
from explorer.report import repeats


@pytest.fixture(scope="module")
def repeated(faulty_report):
    first, *others = faulty_report.findings
    again = [dataclasses.replace(first, node=f"again_{i}", message=f"Size {i}") for i in range(11)]
    return dataclasses.replace(faulty_report, findings=[first, *others, *again])


@pytest.mark.parametrize("view", [text, markdown, svg])
def test_a_repeated_fault_is_one_entry_with_a_count(view, repeated):
    shown = view.render(repeated)
    assert shown.count("shape: ") == shown.count(", 12 times") == 1
    assert shown.count("value: ") == 1
    assert "more finding" not in shown


@pytest.mark.parametrize("view", [text, markdown])
def test_the_first_repeats_are_named(view, repeated):
    assert "again_3, again_4 and 6 more." in view.render(repeated)


def test_other_faults_on_the_line_stay_apart(faulty_report):
    first = dataclasses.replace(faulty_report.findings[0], kind="convert", message="No 4 for add")
    changes = [
        {"message": "No 16 for add_1"},
        {"message": "Unsupported"},
        {"op": "aten.other"},
        {"source": dataclasses.replace(first.source, columns=(0, 1))},
        {"source": None},
        {"source": None},
        {"kind": "dtype", "message": "int32"},
        {"kind": "dtype", "message": "int64"},
    ]
    findings = [first, *(dataclasses.replace(first, **change) for change in changes)]
    assert [len(group) for group in repeats.grouped(findings)] == [2, 1, 1, 1, 1, 1, 1, 1]
