"""A comparison of two reports as text, Markdown, SVG and a DataFrame."""
