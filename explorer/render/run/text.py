"""A run as plain text, for terminals and logs."""

from explorer.render.run import wording
from explorer.render.wording import evidence, plain
from explorer.report.run import RunRecord


def render(record: RunRecord) -> str:
    lines = [
        wording.context(record),
        *(f"  {line}" for line in (evidence(record.finding, "TVM") if record.finding else [])),
        *(f"{label:9}{text}" for label, text in wording.times(record)),
        *(f"{name}: {text}" for name, text in wording.kernels(record)),
        *record.notes,
    ]
    verdict = f"{wording.MARKS[record.matches]} {plain(record.verdict)}"
    return "\n".join([verdict, *(f"  {plain(line)}" for line in lines)])
