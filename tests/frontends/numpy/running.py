"""Runs a script with every call forced."""

import sys
import textwrap


def forced(shunt, script, **options):
    return shunt.python(textwrap.dedent(script), "--force", "cpu", **options)


def with_and_without(shunt, script, status=0, **variables):
    """What it prints, which must be the same both ways."""
    (shunt.folder / "program.py").write_text(textwrap.dedent(script))
    plain = shunt.execute(sys.executable, "program.py", status=status, **variables)
    hooked = shunt("run", "--force", "cpu", "--", sys.executable, "program.py", status=status, **variables)
    assert (hooked.stdout, hooked.stderr) == (plain.stdout, plain.stderr)
    return plain.stdout + plain.stderr
