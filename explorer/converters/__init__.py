"""The converters under test: one protocol, and a package for each."""
