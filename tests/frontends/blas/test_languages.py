"""The manual's tables of what each language reaches are true, call by call.

A program in `languages/` runs the calls of one table, and prints a number for each result. The mock device
logs each routine that it runs, and the program writes `next` in the same log before each call.
"""

import importlib.util
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[3] / "docs/languages.md").read_text()
TABLES = dict(re.findall(r"(?ms)^### (.*?)\n(.*?)(?=^#|\Z)", PAGE))
PROGRAMS = Path(__file__).with_name("languages")
PYTHON = (sys.executable, PROGRAMS / "run_calls.py")
LEARNERS = ("linear_model", "kernel_ridge", "gaussian_process", "decomposition")
COMMANDS = {
    "NumPy": (*PYTHON, "numpy.linalg"),
    "SciPy": (*PYTHON, "scipy.linalg"),
    "scikit-learn": (*PYTHON, *(f"sklearn.{module}" for module in LEARNERS)),
    "R": ("Rscript", PROGRAMS / "run_calls.R"),
    "Octave": ("octave-cli", "--norc", PROGRAMS / "run_calls.m"),
    "Julia": ("julia", "--startup-file=no", "-O0", PROGRAMS / "run_calls.jl"),
}
PRODUCTS = {"gemm", "symm", "hemm", "syrk", "herk", "syr2k", "her2k", "trmm", "trsm"}


def claims_of(language):
    """Each call in the language's table, with the routines that it is said to reach."""
    claims = []
    for row in re.findall(r"(?m)^\|.*", TABLES[language])[2:]:
        cells = re.fullmatch(r"\| (`[^`]+`(?:, `[^`]+`)*) \| (None|(?:In part: )?`\w+`(?:, `\w+`)*) \|", row)
        assert cells, f"expected calls in backticks, and then routines in backticks or None: {row}"
        calls, routines = (re.findall("`([^`]+)`", cell) for cell in cells.groups())
        claims += [(call, set(routines)) for call in calls]
    return claims


@pytest.mark.parametrize("language", sorted(TABLES | COMMANDS))
def test_each_call_reaches_what_the_manual_says_and_gives_the_same_result(shunt, language):
    command, claims = COMMANDS[language], claims_of(language)
    shunt.needs(language, shutil.which(command[0]))
    shunt.needs(language, language != "scikit-learn" or importlib.util.find_spec("sklearn"))
    (shunt.folder / "calls.txt").write_text("\n".join(call for call, _ in claims))
    log = shunt.folder / "log"
    shunt.use_mock()
    alone = shunt.execute(*command, MOCK_RANGES=shunt.folder / "unused").stdout
    report = shunt.report("--force", "mock:0", "--", *command, MOCK_RANGES=log)

    ran = [[name for name in part.split() if name != "end"] for part in log.read_text().split("next\n")[1:]]
    untrue = [
        f"{call} reaches {sorted(set(names))}, not {sorted(said)}"
        for (call, said), names in zip(claims, ran, strict=True)
        # Which products a routine makes on the way depends on the library.
        if not said <= set(names) <= said | PRODUCTS
    ]
    assert not untrue, "\n".join(untrue)
    # A result that was dropped, and computed again by the original, is in the log but not in the report.
    logged = Counter(name for names in ran for name in names)
    assert logged == {name: report.calls("mock:0", name=name) for name in report.names("mock:0")}
    for (call, _), found, expected in zip(claims, report.stdout.split(), alone.split(), strict=True):
        assert float(found) == pytest.approx(float(expected), rel=1e-7), call
