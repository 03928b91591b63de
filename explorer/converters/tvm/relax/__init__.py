"""TVM's importers to Relax."""

from explorer.converters.tvm.relax import older

older.adapt()  # before any module here uses a name of TVM's
