"""Further calls of the one conversion: later ones, at other sizes, and on other elements."""
