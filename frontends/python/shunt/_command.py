"""The `shunt` command of a wheel, whose program lies inside the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the user's program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "shunt", ["shunt", *sys.argv[1:]])
