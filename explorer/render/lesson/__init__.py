"""A lesson as text, Markdown and SVG. Like a report, it is shown without torch."""
