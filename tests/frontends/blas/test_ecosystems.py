"""Real programs in Python, R, Octave, Julia, Fortran and C++ give the same answers."""

import re
import shutil
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"

NUMPY_AND_SCIPY = """
import numpy as np, scipy.linalg as sl
from numpy import linalg as nl
random = np.random.default_rng(0)
def show(*results):
    print(*(f"{np.abs(each).sum():.10e}" for each in results))
def show_error(function, *arguments):
    try:
        show(function(*arguments))
    except (nl.LinAlgError, ValueError) as error:
        print(error)
a, b = random.standard_normal((2, 60, 60))
tall, z = random.standard_normal((150, 60)), a + 1j * b
gram, hermitian = tall.T @ tall, z @ z.conj().T
for x, definite in ((a, gram), (z, hermitian)):
    show(nl.solve(x, b), nl.inv(x), nl.det(x), nl.cholesky(definite))
    show(*nl.eigh(definite), nl.eigvalsh(definite))
    factors = sl.lu_factor(x)
    show(*factors, sl.lu_solve(factors, b, trans=2), sl.inv(x), sl.solve(definite, b, assume_a="pos"))
    show(sl.cho_solve(sl.cho_factor(definite), b), sl.solve_triangular(definite, b))
for x in (tall, tall.T):
    show(*nl.qr(x), *nl.svd(x, full_matrices=False), nl.svd(x, compute_uv=False), *nl.lstsq(x, x[:, 0] ** 2))
    show(*sl.qr(x, mode="economic"), *sl.svd(x, False, lapack_driver="gesvd"), *sl.lstsq(x, x[:, 0] ** 2))
show(*sl.eigh(gram), *sl.eigh(gram, driver="ev"), *sl.eigh(gram, subset_by_index=[2, 5]))
a[5] = 0
show_error(nl.inv, a)
show_error(nl.cholesky, -gram)
show_error(sl.cholesky, gram - 60 * np.eye(60))
show_error(nl.svd, a + np.nan)
print(nl.lstsq(a, b)[2], nl.matrix_rank(a))
"""

R = """
set.seed(1); x <- matrix(rnorm(9000), 150); g <- crossprod(x); b <- g[, 1:2] + 1
for (each in list(x %*% g, solve(g, b), solve(g), chol(g), eigen(g), svd(x), det(g / 150), backsolve(g, b)))
  cat(sprintf("%.10e\\n", sum(abs(unlist(each)))))
cat(tryCatch(chol(-g), error = conditionMessage), tryCatch(solve(0 * g), error = conditionMessage), "\\n")
cat(sprintf("%.10e\\n", sum(chol(g))))
"""

OCTAVE = """
x = reshape (sin ((1:9000) .^ 2), 150, 60); g = x' * x; a = x(1:60, :);
[v, d] = eig (g); [u, s, w] = svd (x, "econ"); [q, r] = qr (x, 0);
for each = {x * g, a \\ g, inv(a), chol(g), v, d, u, s, w, q, r, x \\ (x .^ 2)}
  printf ("%.10e\\n", sum (abs (each{1}(:))));
end
[~, p] = chol (-g); disp (p)
"""

JULIA = """
using LinearAlgebra
x = reshape(sin.((1:9000) .^ 2), 150, 60); g = x' * x; a = x[1:60, :]
tasks = [Threads.@spawn(i * a * a) for i in 1:4]
for each in (fetch.(tasks)..., a \\ g, lu(a).p, inv(a), cholesky(g).U, eigen(g)..., svd(x).U)
    println(sum(abs, each))
end
println(cholesky(-g, check = false).info, " ", lu(0 * a, check = false).info)
"""


def compare(shunt, device, *command):
    """Runs the command alone and forced, and returns the routines that left the original."""
    number = r"-?\d+\.?\d*(?:e[-+]?\d+)?"
    alone = shunt.execute(*command).stdout
    report = shunt.report("--force", device, "--", *command)
    assert re.sub(number, "", report.stdout) == re.sub(number, "", alone)
    found, expected = ([float(each) for each in re.findall(number, text)] for text in (report.stdout, alone))
    assert found == pytest.approx(expected, rel=1e-7)
    assert len(expected) >= 2
    return report.names(device)


def test_numpy_and_scipy_in_one_process(shunt, lapack_device):
    names = compare(shunt, lapack_device, sys.executable, "-c", NUMPY_AND_SCIPY)
    expected = (
        "gemm syrk gesv getrf getrs getri potrf potrs syevd heevd syev syevr geqrf orgqr gesdd gesvd gelsd"
    )
    assert names >= set(expected.split())


def test_r(shunt, lapack_device):
    shunt.needs("R", shutil.which("Rscript"))
    (shunt.folder / "script.R").write_text(R)
    assert compare(shunt, lapack_device, "Rscript", "script.R") >= {
        "gemm",
        "syrk",
        "trsm",
        "gesv",
        "potrf",
        "syevr",
        "gesdd",
    }


def test_octave(shunt, lapack_device):
    shunt.needs("Octave", shutil.which("octave-cli"))
    names = compare(shunt, lapack_device, "octave-cli", "--norc", "--eval", OCTAVE)
    assert names >= {
        "gemm",
        "syrk",
        "getrf",
        "getrs",
        "getri",
        "potrf",
        "syev",
        "gesvd",
        "geqrf",
        "orgqr",
        "gelsd",
    }


def test_julia(shunt, lapack_device):
    shunt.needs("Julia", shutil.which("julia"))
    names = compare(shunt, lapack_device, "julia", "--startup-file=no", "--threads=2", "--eval", JULIA)
    assert names >= {"gemm", "syrk", "getrf", "getrs", "getri", "potrf", "syevr", "gesdd"}


def test_julia_keeps_whichever_library_it_has_chosen(shunt):
    shunt.needs("Julia", shutil.which("julia"))
    # The toy has the very names of Julia's own OpenBLAS, which stays loaded.
    script = f"""
using LinearAlgebra, Libdl
toy = dlopen("{shunt.tree}/tests/libtoy_suffixed.so")
report() = println(sum(ones(9, 9) * ones(9, 9)), " ", unsafe_load(Ptr{{Clong}}(dlsym(toy, :toy_calls))))
report()
BLAS.lbt_set_forward("dgemm_", dlsym(toy, :dgemm_64_), :ilp64)
report()
"""
    report = shunt.report("--", "julia", "--startup-file=no", "--eval", script)
    assert report.stdout == "729.0 0\n729.0 1\n"
    assert report.calls("original") == 2


@pytest.mark.parametrize(
    ("runner", "file", "size", "routines"),
    [
        (sys.executable, "gaussian_process.py", 300, "potrf potrs"),
        (sys.executable, "pca.py", 100, "gesdd"),
        ("Rscript", "linear_model.R", 100, "syrk potrf trsm gesv"),
        ("octave-cli", "capacitance.m", 15, "potrf potrs"),
        (None, "normal_modes", 200, "syevd"),
        (None, "portfolio", 200, "syrk potrf"),
    ],
)
def test_the_examples(shunt, lapack_device, runner, file, size, routines):
    command = [runner, EXAMPLES / file] if runner else [shunt.tree / "examples" / file]
    shunt.needs(command[0], shutil.which(command[0]))
    assert compare(shunt, lapack_device, *command, size) >= set(routines.split())


@pytest.mark.parametrize("size", [5, 400])
def test_calls_are_still_seen_after_an_error_handler_that_does_not_return(shunt, size):
    report = shunt.report("--", shunt.tree / "tests/escaping_handler", size)
    assert report.stdout == "DPOTRF 4\n3\n"
    assert report.calls() == 2


@pytest.mark.parametrize("flags", [[], ["--force", "cpu"]])
def test_calls_are_still_seen_after_nan_has_reached_such_a_handler(shunt, flags):
    report = shunt.report(*flags, "--", shunt.tree / "tests/escaping_handler", 0)
    assert report.stdout == "DLASCL 4\n3\n"
    assert report.calls(name="gelsd") == report.calls(name="potrf") == 1
