"""Turns a program into a torch graph with source lines, symbolic shapes and reference values."""
