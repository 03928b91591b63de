"""What `import explorer` offers. Each module imports the heavy packages only on use."""
