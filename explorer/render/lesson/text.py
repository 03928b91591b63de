"""A lesson as plain text, for terminals and logs."""

from explorer.render.lesson import wording
from explorer.render.text import paragraph
from explorer.render.wording import plain
from explorer.report.lesson import Lesson


def render(lesson: Lesson) -> str:
    lines = [plain(f"{lesson.expression} {wording.outcome(lesson)}")]
    for number, step in enumerate(lesson.steps, 1):
        lead = f"{number:>3}. "
        lines += [*paragraph(step.text, lead), f"{' ' * len(lead)}→ {step.shape}"]
    if lesson.error:
        lines += paragraph(lesson.error.text, "  ✗  ")
    if lesson.numpy:
        lines += ["", *paragraph(lesson.numpy.text, "")]
    if lesson.notes:
        lines += ["", "Notes:"]
        lines += [line for note in lesson.notes for line in paragraph(note, "  - ")]
    return "\n".join(lines)
