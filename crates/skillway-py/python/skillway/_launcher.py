"""Tells the sandbox how to start its launcher."""

import os
import sys

from . import _skillway


def name_launcher() -> None:
    """The launcher is a bare interpreter, which the native module takes over as it loads."""
    load = "import sys; sys.path.append(sys.argv[1]); import _skillway"
    folder = os.path.dirname(os.path.abspath(_skillway.__file__))
    _skillway.set_launcher(sys.executable, ["-I", "-S", "-c", load, folder])
