"""The `shunt` command, whose program lies inside a wheel's package, and above any other."""

import os
import signal
import sys
from pathlib import Path


def tree() -> Path:
    package = Path(__file__).resolve().parent
    return package if (package / "bin").is_dir() else package.parents[3]


def run_shunt(words: list[str]) -> None:
    # Python ignores these, and the user's program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(tree() / "bin" / "shunt", ["shunt", *words])


def main() -> None:
    run_shunt(sys.argv[1:])
