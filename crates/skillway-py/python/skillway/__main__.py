"""The `skillway` command. It starts before each of an agent's prompts, so it imports as little as it can."""

import _signal  # type: ignore[import-not-found, unused-ignore]  # `signal` would import `enum`.
import os
import sys

from . import _skillway
from ._launcher import name_launcher


def main(script: str | None = None) -> None:
    """Never returns. `script` is how the command can be started again."""
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    name_launcher()
    _skillway.command(os.path.abspath(script or sys.argv[0]), ["skillway", *sys.argv[1:]])


if __name__ == "__main__":
    import shutil
    import sysconfig

    installed = os.path.join(sysconfig.get_path("scripts"), "skillway")
    main(shutil.which(installed) or shutil.which("skillway") or installed)
