"""Lays the package out as its wheel would, from what `cargo build --workspace` left, so nothing is compiled twice.

python crates/skillway-py/assemble.py target/debug
export PYTHONPATH=$PWD/target/debug/python
"""

import shutil
import sys
from pathlib import Path

COMMAND = """#!{python}
import sys

sys.path.insert(0, {site!r})
from skillway.__main__ import main

main()
"""


def assemble(built: Path) -> Path:
    """Gives the folder to import from. The command is `bin/skillway` in it."""
    site = built.resolve() / "python"
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(Path(__file__).parent / "python", site)
    library = "lib_skillway.dylib" if sys.platform == "darwin" else "lib_skillway.so"
    (site / "skillway/_skillway.abi3.so").hardlink_to(built / library)
    command = site / "bin/skillway"
    command.parent.mkdir()
    command.write_text(COMMAND.format(python=sys.executable, site=str(site)))
    command.chmod(0o755)
    return site


if __name__ == "__main__":
    print(assemble(Path(sys.argv[1])))
