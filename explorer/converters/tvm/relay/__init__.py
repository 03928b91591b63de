"""The `relay` converter, for TVM 0.19 and older, and its forks."""
