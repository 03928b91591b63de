"""The kernel's end of the live views, and the cell magic."""
