"""Runs a program with its statements recorded, and plainly."""

import json
import sys
import textwrap

# The first ufunc begins the watch. The arrays have many pages, so that the test mode can protect them.
OPENING = """\
import numpy as np
a = np.arange(20000.0).reshape(100, 200) + 1
b = a * 2
"""


def use_mock(shunt):
    """One that has complex numbers too."""
    shunt.use_mock()
    shunt.environment["MOCK_VERSION"] = "3"


def write_program(shunt, script):
    (shunt.folder / "program.py").write_text(OPENING + textwrap.dedent(script))
    return sys.executable, "program.py"


def compare(shunt, script, device="mock", words=None, flags=None, **options):
    """Both must print the same, and end in the same way. Gives the report."""
    program = write_program(shunt, script)
    words = words or program
    if device == "mock":
        use_mock(shunt)
    plain = shunt.execute(*words, **options)
    flags = ["--force", device] if flags is None else flags
    options.setdefault("SHUNT_TEST_PROTECT_PAGES", 1)
    recorded = shunt("run", *flags, "--report=report.json", "--", *words, **options)
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, plain.stderr)
    assert plain.stdout + plain.stderr != ""
    return json.loads((shunt.folder / "report.json").read_text())


def steps_on(report, device=""):
    return sum(row["steps"] for row in report["lines"] if row["device"].startswith(device))


def line_of(script, marker):
    lines = (OPENING + textwrap.dedent(script)).splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)
