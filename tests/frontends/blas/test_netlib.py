"""Netlib's own test programs, from Debian's libblas-test and liblapack-test, with their inputs cut down.

SHUNT_TEST_NETLIB may name a copy of the packages' `blas` and `lapack` folders.
"""

import glob
import os
import re
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("SHUNT_TEST_NETLIB") or [*glob.glob("/usr/lib/*/blas"), "/none"][0] + "/..")


def run(shunt, device, program, text):
    shunt.needs("netlib", (FOLDER / program).exists())
    # The programs reach into the reference libraries, and OpenBLAS does not call their error handlers.
    path = f"{FOLDER}/blas:{FOLDER}/lapack:{os.environ.get('LD_LIBRARY_PATH', '/none')}"
    report = shunt.report("--force", device, "--", FOLDER / program, stdin=text, LD_LIBRARY_PATH=path)
    output = report.stdout + "".join(file.read_text() for file in shunt.folder.glob("*.out"))
    # They exit with 0 whatever they find.
    assert not re.search(r"fail|suspect|fatal|\*\*\*|not detected", output, re.IGNORECASE), output
    return report, output


def input_from(shunt, file, **lists):
    """The package's input with other lists of values, each named by the end of its line's comment."""
    shunt.needs("netlib", (FOLDER / file).exists())
    lines = (FOLDER / file).read_text().splitlines()
    for name, values in lists.items():
        index = next(
            i
            for i, line in enumerate(lines)
            if re.search(rf"^[\d. ]+ values of {name}\b", line, re.IGNORECASE)
        )
        lines[index - 1 : index + 1] = [str(len(values.split())), values]
    return lines


@pytest.mark.parametrize("interface", ["fortran", "cblas"])
@pytest.mark.parametrize("letter", "sdcz")
def test_level3(shunt, device, letter, interface):
    shunt.spare_pocl(device, letter)
    names = (
        (f"xblat3{letter}", f"{letter}blat3.in")
        if interface == "fortran"
        else (f"x{letter}cblat3", f"{letter}in3")
    )
    lines = input_from(shunt, f"blas/{names[1]}", **({} if device == "cpu" else {"N": "1 9"}))
    report, output = run(shunt, device, f"blas/{names[0]}", "\n".join(lines) + "\n")
    routines = 9 if letter in "cz" else 6
    assert output.count("PASSED THE TESTS OF ERROR-EXITS") == routines
    assert len(re.findall("PASSED THE .*COMPUTATIONAL TESTS", output)) == routines * (
        1 if interface == "fortran" else 2
    )
    assert len(report.names(device)) == routines
    assert report.calls("original") == report.calls(reason="invalid") + report.calls(
        reason="a size or alpha is 0"
    )


def assert_calls_left(report, device, names):
    """Many of the matrices are singular or badly scaled on purpose, and those stay."""
    assert report.names(device) >= names
    excuses = "invalid|is 0|its mode|the matrix|not finite|declined this matrix"
    assert [
        row
        for row in report["operations"]
        if row["device"] != device and not re.search(excuses, row["reason"])
    ] == []
    for name in names:
        stayed = report.calls("original", name=name) - sum(
            report.calls(reason=reason, name=name)
            for reason in ("invalid", "a size or alpha is 0", "its mode")
        )
        assert report.calls(device, name=name) > stayed / 6, name


@pytest.mark.parametrize("letter", "sdcz")
def test_linear_equations(shunt, lapack_device, letter):
    sizes = "0 1 2 5 30" if lapack_device == "cpu" else "2 9"
    lines = input_from(shunt, f"lapack/{letter}test.in", M=sizes, N=sizes, NRHS="2", NB="3")
    paths = ["GE", "PO", "SY", "TR", "QR", "LS"]
    text = "\n".join(lines[:16] + [line for line in lines[16:] if line[1:3] in paths]) + "\n"
    report, output = run(shunt, lapack_device, f"lapack/xlintst{letter}", text)
    assert output.count("passed the threshold") == len(paths) + 3
    assert output.count("passed the tests of the error exits") == len(paths) + 3
    names = {"getrf", "getrs", "gesv", "getri", "potrf", "potrs", "posv", "potri", "trtrs", "trtri"}
    names |= {"sytrf", "sytrs", "sytrs2", "geqrf", "gelsd"}
    names |= {"orgqr", "ormqr"} if letter in "sd" else {"ungqr", "unmqr"}
    assert_calls_left(report, lapack_device, names)


@pytest.mark.parametrize("letter", "sdcz")
def test_symmetric_eigenproblems(shunt, lapack_device, letter):
    lines = input_from(shunt, "lapack/sep.in", N="0 1 2 5 20" if lapack_device == "cpu" else "2 20", NB="3")
    report, output = run(shunt, lapack_device, f"lapack/xeigtst{letter}", "\n".join(lines) + "\n")
    assert output.count("passed the threshold") == 2
    assert "passed the tests of the error exits" in output
    kind = "sy" if letter in "sd" else "he"
    assert_calls_left(report, lapack_device, {kind + driver for driver in ("ev", "evd", "evr", "evx")})


@pytest.mark.parametrize("letter", "sdcz")
def test_generalised_eigenproblems(shunt, lapack_device, letter):
    lines = input_from(
        shunt, f"lapack/{letter}sg.in", N="0 1 2 5 16" if lapack_device == "cpu" else "2 10", NB="3"
    )
    report, output = run(shunt, lapack_device, f"lapack/xeigtst{letter}", "\n".join(lines) + "\n")
    assert output.count("passed the threshold") == 1
    kind = "sy" if letter in "sd" else "he"
    assert_calls_left(report, lapack_device, {kind + driver for driver in ("gv", "gvd", "gvx")})


@pytest.mark.parametrize("letter", "sdcz")
def test_general_eigenproblems(shunt, lapack_device, letter):
    file = FOLDER / f"lapack/{letter}ed.in"
    shunt.needs("netlib", file.exists())
    # The file holds the input of several drivers, and this one's has nine lines.
    text = re.search(rf"^{letter}EV  +Data(.*\n){{9}}", file.read_text(), re.IGNORECASE | re.MULTILINE)[0]
    report, output = run(shunt, lapack_device, f"lapack/xeigtst{letter}", text)
    assert output.count("passed the threshold") == 1
    assert_calls_left(report, lapack_device, {"geev"})


@pytest.mark.parametrize("letter", "sdcz")
def test_singular_value_decompositions(shunt, lapack_device, letter):
    rows, columns = ("0 1 2 3 10 16 30", "1 1 3 2 16 10 30") if lapack_device == "cpu" else ("3 16", "10 10")
    lines = input_from(shunt, "lapack/svd.in", M=rows, NB="3")
    lines[3] = columns
    report, output = run(shunt, lapack_device, f"lapack/xeigtst{letter}", "\n".join(lines) + "\n")
    assert output.count("passed the threshold") == 2
    assert "GESDD passed the tests of the error exits" in output
    assert_calls_left(report, lapack_device, {"gesdd", "gesvd"})
