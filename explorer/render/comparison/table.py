"""A comparison's rows as a pandas DataFrame."""

import pandas as pd

from explorer.render.comparison import wording
from explorer.report.changes import Changes

COLUMNS = {
    "line": "Int64",
    "expression": "str",
    "change": "str",
    "expected": "object",
    "actual_a": "object",
    "status_a": "str",
    "kind_a": "str",
    "actual_b": "object",
    "status_b": "str",
    "kind_b": "str",
    "note": "str",
    "op": "str",
    "node_a": "str",
    "node_b": "str",
    "file": "str",
}


def ops(changes: Changes) -> pd.DataFrame:
    """`expected` and `actual_*` are shapes. What does not apply is missing."""
    records = []
    for row in changes.rows:
        a, b = wording.nodes(changes, row)
        either = a or b
        expected, *actual = wording.shapes(changes, row)
        record: dict[str, object] = {
            "line": row.source and row.source.line,
            "expression": row.expression,
            "change": row.change,
            "expected": expected,
            "note": row.note or None,
            "op": either and either.op,
            "file": row.source and row.source.file,
        }
        sides = zip("ab", (changes.a, changes.b), (row.a, row.b), actual, strict=True)
        for name, side, outcome, shape in sides:
            kinds = (side.report.findings[place].kind for place in outcome.findings)
            record |= {
                f"actual_{name}": shape,
                f"status_{name}": outcome.status,
                f"kind_{name}": next(kinds, None),
                f"node_{name}": outcome.node,
            }
        records.append(record)
    frame = pd.DataFrame(records, columns=list(COLUMNS)).astype(COLUMNS)
    frame.attrs = {"a": changes.a.label, "b": changes.b.label}
    return frame
