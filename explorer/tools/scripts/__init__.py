"""Runs a bug report's script as it was posted, and explores what it hands to a converter."""
