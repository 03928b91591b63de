"""Compiles an op or a program for a device, runs it there, and times it.

`trial.py` gives the order of the steps, in the notebook's process. `service.py` takes them in the
worker, and only it and what it imports load TVM.
"""
