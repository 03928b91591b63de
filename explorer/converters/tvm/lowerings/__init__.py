"""Relax lowerings of our own, and the choice between them, the user's and TVM's."""
