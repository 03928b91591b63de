import dataclasses

from explorer.render import table

PUBLIC = "node op expression file line module expected actual status kind message"


def test_a_row_for_each_indexing_op(faulty_report):
    ops = table.ops(faulty_report)
    assert " ".join(ops.columns) == PUBLIC
    assert list(ops.expression) == ["x[:, p, q]", "x[:, :, -1]", "x[m]", "x[1:]"]
    assert list(ops.status) == ["finding", "finding", "finding", "ok"]
    assert list(ops.kind.dropna()) == ["shape", "value", "convert"]
    assert list(ops.line - ops.line[0]) == [0, 1, 2, 3]
    assert (ops.expected[0], ops.actual[0]) == ((2, 3), (2, 3, 3))
    assert ops.message[0] == faulty_report.findings[0].message


def test_an_unchecked_op_says_so(incomplete_report):
    assert list(table.ops(incomplete_report).status) == ["unchecked"]


def test_a_report_without_indexing_keeps_columns_and_types(faulty_report):
    empty = table.ops(dataclasses.replace(faulty_report, nodes=[]))
    assert empty.empty
    assert empty.dtypes.equals(table.ops(faulty_report).dtypes)
