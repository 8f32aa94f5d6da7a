"""R's `lm`, `glm` and `qr`, which call its own LINPACK."""

import shutil

import numpy as np

PREAMBLE = """
set.seed(1)
show <- function(...) cat(sprintf("%a", unlist(list(...))), "\\n")
x <- matrix(rnorm(300 * 20), 300)
y <- x %*% seq_len(20) + rnorm(300)
"""


def both_ways(shunt, script, device):
    """The report, and what the script shows with shunt and without."""
    shunt.needs("R", shutil.which("Rscript"))
    (shunt.folder / "script.R").write_text(PREAMBLE + script)
    report = shunt.report("--force", device, "--", "Rscript", "script.R")
    plain = shunt.execute("Rscript", "script.R").stdout

    def numbers_in(text):
        return [
            np.array([float.fromhex(each.replace("NA", "nan")) for each in line.split()])
            for line in text.splitlines()
        ]

    return report, numbers_in(report.stdout), numbers_in(plain)


def test_fits_and_factors_have_rs_own_layout(shunt, lapack_device):
    script = """
fit <- lm(cbind(y, -y^2) ~ x + factor(rep(1:5, 60)))
for (part in c("coefficients", "residuals", "effects", "rank")) show(fit[[part]])
for (part in c("qr", "qraux", "pivot")) show(fit$qr[[part]])
show(coef(summary(glm(y > rnorm(300, 0, 90) ~ x, family = binomial))))
long <- matrix(rnorm(40001 * 5), ncol = 5)
fit <- .lm.fit(long[, 1:3], long[, 4:5])
show(fit$coefficients, fit$residuals[seq(1, 80002, 99)], fit$effects[seq(1, 80002, 99)])
for (each in list(x, x[1:21, ], x[, 1, drop = FALSE])) show(qr(each), qr.Q(qr(each)))
"""
    report, found, expected = both_ways(shunt, script, lapack_device)
    assert report.calls(lapack_device, name="qrls") == report.calls(name="qrls") > 3
    assert report.calls(lapack_device, name="qrdc2") == 6
    assert len(expected) == 12
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 0, 1e-12 * abs(theirs).max())


def test_a_design_that_is_short_of_rank_keeps_rs_missing_coefficients(shunt, lapack_device):
    script = """
y <- rowSums(x)
for (noise in c(0, 1e-9, 0.9e-7, 2e-7)) show(coef(lm(y ~ x + I(x[, 3] + noise * rnorm(300)))))
show(coef(lm(y ~ x + rep(0, 300))), coef(lm(y[1:15] ~ x[1:15, ])))
show(qr(diag(1, 30, 20)), qr(x, tol = 0.99))
show(qr(cbind(x[, -1], x[, 1] * 1e-310))$rank)
show(qr(cbind(c(-0, x[-1, 1]), x[, -1])))
"""
    report, found, expected = both_ways(shunt, script, lapack_device)
    assert report.calls("original", name="qrls") == report.calls(name="qrls") == 6
    assert np.isnan(expected[0][-1])
    # A device that takes the sign of -0 as R does may keep the last matrix.
    np.testing.assert_allclose(found.pop(), expected.pop(), 0, 1e-12)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_another_librarys_routine_of_that_name_gets_all_its_arguments(shunt):
    shunt.needs("a C compiler", shutil.which("cc"))
    parameters = ", ".join(f"int* p{number}" for number in range(14))
    (shunt.folder / "own.c").write_text(f"void dqrls_({parameters}) {{ *p13 = *p1 + *p12; }}")
    call = f"int n = 900, sum = 0; dqrls_({'&n, ' * 13}&sum); return sum != 1800;"
    main = f"void dqrls_({parameters}); int main(void) {{ {call} }}"
    (shunt.folder / "main.c").write_text(main)
    shunt.execute("cc", "-shared", "-fPIC", "own.c", "-o", "libown.so")
    shunt.execute("cc", "main.c", "./libown.so", "-o", "main")
    assert shunt.report("--force", "cpu", "--", "./main").calls("original", name="qrls") == 1
