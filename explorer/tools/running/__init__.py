"""Compiles an op or a program for a device through the converter's kernels, and judges the run."""
