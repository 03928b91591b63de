"""The phrases that a lesson's text, Markdown and SVG share. Code stands between backticks."""

from explorer.report.lesson import Lesson


def outcome(lesson: Lesson) -> str:
    """What follows the expression in a heading."""
    if lesson.error:
        return "is an error"
    if lesson.action == "write":
        return f"writes to a tensor of shape {lesson.shape}"
    return f"has shape {lesson.shape}: a {'view' if lesson.is_view else 'copy'}"
