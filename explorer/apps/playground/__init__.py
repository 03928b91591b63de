"""The playground: type an index, and see its lesson and what the converter makes of it."""
