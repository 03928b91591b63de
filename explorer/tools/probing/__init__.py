"""Looks for the faults that a program's example inputs hide."""
