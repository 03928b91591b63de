"""Examines a finished conversion: a file, or what a converter's own call gave."""
