"""The notebook's widgets and magic, the playground and the command line."""
