"""TVM's importers to Relax."""

from explorer.converters.relax import older

older.adapt()  # before any module here uses a name of TVM's
