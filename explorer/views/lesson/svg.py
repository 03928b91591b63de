"""A lesson as one picture, for viewers that run no script."""

from explorer.report.lesson import Lesson
from explorer.views.canvas import AMBER, INK, MUTED, RED, Page
from explorer.views.lesson import wording

WIDTH = 760


def render(lesson: Lesson) -> str:
    page = Page(WIDTH)
    heading = f"{lesson.expression} {wording.outcome(lesson)}"
    page.prose(heading, INK, bold=True)
    for number, step in enumerate(lesson.steps, 1):
        page.prose(f"{number}. {step}", INK)
    if lesson.error:
        page.prose(lesson.error.text, RED)
    if lesson.numpy:
        page.prose(lesson.numpy.text, AMBER)
    for note in lesson.notes:
        page.prose(note, MUTED)
    return page.finish(heading)
