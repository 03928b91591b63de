"""Explains the ops of a report: the lesson for each, and the rule that a converter broke."""
