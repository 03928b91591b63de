"""Examines a converter from outside: by its public call on the program, and on parts of it."""
