"""`python -m shunt script.py` is `shunt run -- python script.py`."""

import sys

from ._command import run_shunt

USAGE = """usage: python -m shunt [FLAG...] SCRIPT [ARGUMENT...]
       python -m shunt [FLAG...] -m MODULE [ARGUMENT...]

Runs an unchanged program with shunt. The flags are those of `shunt run`, such as --report."""
FLAGS_WITH_A_VALUE = ("--devices", "--force", "--trace", "--what-if")


def main() -> None:
    words = sys.argv[1:]
    count = 0
    while count < len(words) and words[count].startswith("--") and words[count] not in ("--", "--help"):
        count += 2 if words[count] in FLAGS_WITH_A_VALUE else 1
    flags, program = words[:count], words[count + (words[count : count + 1] == ["--"]) :]
    if not program or program[0] in ("-h", "--help"):
        print(USAGE, file=sys.stdout if program else sys.stderr)
        sys.exit(0 if program else 2)
    # Python's own flags came before, and may be joined to `-m`, and that to the module's name.
    *own, last = sys.orig_argv[1 : len(sys.orig_argv) - len(words)]
    joined = (last if last.startswith("-") else own.pop()).partition("m")[0]
    run_shunt(["run", *flags, "--", sys.executable, *own, *([joined] if joined != "-" else []), *program])


main()
