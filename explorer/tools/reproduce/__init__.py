"""Shrinks a finding to the smallest program that shows it, and writes that as a script."""
