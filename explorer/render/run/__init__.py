"""A kernel run as text and as HTML."""
