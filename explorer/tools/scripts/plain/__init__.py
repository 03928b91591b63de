"""Runs a script in the worker with the real converter, and notes what that does."""
