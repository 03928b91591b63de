"""Plain data: shapes, graphs, findings and the .irx format. Needs neither torch nor a converter."""
