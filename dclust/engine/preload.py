"""Modules that libraries import on first use, imported here so that no task is the first.

Two threads that import one package at once can deadlock, or see it half made. Every task refers
to `engine/tasks.py`, which imports this. So it runs on the caller's thread, and on a worker while
the first task is unpickled. `tests/cli/test_imports.py` names any module that is missing here.
"""

from importlib import import_module

_MODULES = (
    "numpy.ma",
    "numpy.rec",
    "pandas",  # Arrow imports it to convert any Python value
    "pyarrow.compute",
    "pyarrow.pandas_compat",
    "pyarrow.vendored.version",
    # The encodings and archives of CSV files.
    "encodings.ascii",
    "encodings.cp1252",
    "encodings.cp437",
    "encodings.latin_1",
    "encodings.utf_16",
    "encodings.utf_16_be",
    "encodings.utf_16_le",
    "encodings.utf_32",
    "encodings.utf_8_sig",
)

for _name in _MODULES:
    import_module(_name)
