"""Turns what the rules derive into a lesson: steps, pictures and NumPy's answer."""
