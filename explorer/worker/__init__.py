"""The subprocess in which converters run, so that none can take the notebook down."""
