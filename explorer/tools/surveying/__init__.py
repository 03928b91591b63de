"""Many programs through many converters. Importing this package loads nothing."""
