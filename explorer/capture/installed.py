"""Tells the user's own code from Python's and from installed packages'."""

import sysconfig

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def in_packages(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def is_installed(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or in_packages(file)
