"""The clients of `examine`: each varies the program or the recipe."""
