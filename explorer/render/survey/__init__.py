"""A survey as text, Markdown, SVG and CSV."""
