"""Compares LAPACK through the preload with the library's own, and prints how many calls it made."""

import copy
import itertools
import os
import sys

import numpy as np
from libraries import CANARY, DTYPES, Library, Matrix, draw, only_triangle

random = np.random.default_rng(0)


def product(a, b):
    """Without BLAS, which is under test."""
    return np.einsum("ij,jk->ik", a, b)


def times(*factors):
    """The product of the factors and a few fixed vectors."""
    result = np.cos(np.arange(factors[-1].shape[1] * 2)).reshape(-1, 2)
    for factor in reversed(factors):
        result = product(factor, result)
    return result


class Work:
    """A work array and its length, which is asked for through the preload."""

    def __init__(self, dtype):
        self.memory = np.zeros(1, dtype)


class Checks:
    def __init__(self, library, letter):
        self.library = library
        self.letter = letter
        self.dtype = DTYPES[letter]
        self.real = self.dtype(0).real.dtype
        self.is_complex = letter in "cz"
        self.epsilon = np.finfo(self.dtype).eps

    def general(self, m, n):
        return draw(random, self.letter, (m, n), lambda random, shape: random.standard_normal(shape))

    def pivoted(self, m, n):
        """Well conditioned, with one clear pivot in each column."""
        a = self.general(m, n)
        a[random.permutation(m)[: min(m, n)], np.arange(min(m, n))] += 8 * np.sqrt(max(m, n))
        return a

    def definite(self, n):
        a = self.general(n, n)
        return a + a.conj().T + np.diag(8 * np.sqrt(n) + np.arange(n) % 5).astype(self.dtype)

    def blank(self, m, n):
        return Matrix(np.full((m, n), np.nan, self.dtype), CANARY)

    def vector(self, length):
        return np.full(length + 1, CANARY, self.real)

    def call(self, through, name, arguments):
        words = []
        for argument in arguments:
            words += [argument.memory, argument.length] if isinstance(argument, Work) else [argument]
        info = self.library.integers(1)
        self.library.fortran(through, self.letter + name, [*words, info])
        return info[0]

    def both(self, name, *arguments):
        """Returns the arguments as each call left them, with `info` at their end."""
        works = [argument for argument in arguments if isinstance(argument, Work)]
        if works:
            for work in works:
                work.length = -1
            assert self.call(self.library.preload, name, arguments) == 0
            self.library.calls -= 1
            for work in works:
                work.length = int(work.memory[0].real)
                work.memory = np.zeros(work.length, work.memory.dtype)
        ours, theirs = list(copy.deepcopy(arguments)), list(copy.deepcopy(arguments))
        ours.append(self.call(self.library.preload, name, ours))
        theirs.append(self.call(self.library.original, name, theirs))
        return ours, theirs

    def agree(self, name, *arguments, loosely=()):
        """The arguments at the indices `loosely` may differ inside their matrices."""
        ours, theirs = self.both(name, *arguments)
        assert theirs[-1] == 0
        for index, (found, expected) in enumerate(zip(ours, theirs, strict=True)):
            context = (self.letter + name, index, [each for each in arguments if isinstance(each, str | int)])
            if isinstance(found, Work):
                # Libraries do not agree with their own queries on what they leave here.
                assert found.memory[0] in (found.length, expected.memory[0]), context
            elif isinstance(found, Matrix):
                assert np.array_equal(found.padding, expected.padding, equal_nan=True), context
                if index not in loosely or np.isnan(expected.values).all():
                    self.assert_close(found.values, expected.values, context)
            elif index not in loosely:
                self.assert_close(np.asarray(found), np.asarray(expected), context)
        return ours

    def assert_close(self, found, expected, context=None):
        if found.dtype.kind not in "fc":
            assert np.array_equal(found, expected), context
            return
        counted = np.isfinite(expected) & (expected != CANARY)
        assert np.array_equal(found[~counted], expected[~counted], equal_nan=True), context
        if counted.any():
            error = np.abs(found - expected)[counted].max()
            assert (
                error
                <= 40 * self.epsilon * max(found.shape, default=1) ** 0.5 * np.abs(expected[counted]).max()
            ), context

    def assert_orthonormal(self, columns):
        self.assert_close(times(columns.conj().T, columns), times(np.eye(columns.shape[1])))

    def lu(self, n):
        for rows, columns in ((n + 7, n), (n, n + 7), (n, n)):
            a = Matrix(self.pivoted(rows, columns), CANARY)
            _, _, factors, pivots, _ = self.agree("getrf", rows, columns, a, self.library.integers(n + 1))
        b = Matrix(self.general(n, 3), CANARY)
        for trans in "NTC":
            self.agree("getrs", trans, n, 3, factors, pivots, b)
        self.agree("getri", n, factors, pivots, Work(self.dtype))
        self.agree("gesv", n, 3, a, self.library.integers(n + 1), b)

    def cholesky(self, n):
        for uplo, elsewhere in (("U", np.nan), ("l", CANARY)):
            a = Matrix(only_triangle(self.definite(n), uplo.upper(), elsewhere), CANARY)
            b = Matrix(self.general(n, 2), CANARY)
            factor = self.agree("potrf", uplo, n, a)[2]
            self.agree("potrs", uplo, n, 2, factor, b)
            self.agree("posv", uplo, n, 2, a, b)

    def indefinite(self, n):
        """Its large entries lie in pairs off the diagonal, or on it, so that each pivot is clear."""
        whole, pairs = self.general(n, n), random.permutation(n)
        partners = np.arange(n)
        partners[pairs[: n // 3]], partners[pairs[n - n // 3 :]] = pairs[n - n // 3 :], pairs[: n // 3]
        whole[np.arange(n), partners] += 8 * np.sqrt(n) + 8
        for uplo, elsewhere in (("U", np.nan), ("l", CANARY)):
            a = Matrix(only_triangle(whole + whole.T, uplo.upper(), elsewhere), CANARY)
            after = self.agree("sytrf", uplo, n, a, self.library.integers(n + 1), Work(self.dtype))
            self.agree("sytrs", uplo, n, 3, *after[2:4], Matrix(self.general(n, 3), CANARY))
            b, work = Matrix(self.general(n, 3), CANARY), np.zeros(n, self.dtype)
            self.agree("sytrs2", uplo, n, 3, *after[2:4], b, work, loosely=[6])

    def triangles(self, n):
        for uplo, diag in ("UN", "LN", "LU", "UU") if n < 500 else ["LN"]:
            whole = self.definite(n) / self.dtype(8 * n**0.5)
            a = Matrix(only_triangle(whole, uplo, np.nan if diag == "N" else CANARY), CANARY)
            for trans in "NTC":
                self.agree("trtrs", uplo, trans, diag, n, 3, a, Matrix(self.general(n, 3), CANARY))
            self.agree("trtri", uplo, diag, n, a)
            self.agree("potri", uplo, n, a)

    def in_its_type(self, name):
        return {"sy": "he", "or": "un"}[name[:2]] + name[2:] if self.is_complex else name

    def real_work(self, length):
        """What only a complex routine takes. With no length, it can be asked for."""
        return [np.zeros(length, self.real) if length else Work(self.real)] * self.is_complex

    def eigenpairs(self, driver, job, uplo, matrices, wanted):
        """Calls one of the drivers, and gives the vectors and the values."""
        n, has_a_range = len(matrices[0].values), driver[-1] in "rx"
        problem = [1] * (len(matrices) - 1) + [job, *["AI"[len(wanted) < n or n % 2]] * has_a_range, uplo, n]
        zero, integers = self.real.type(0), self.library.integers
        results = [self.vector(n)]
        if has_a_range:
            bounds = [zero, zero, wanted[0] + 1, wanted[-1] + 1, zero]
            results = [*bounds, integers(1), *results, self.blank(n, len(wanted))]
        work = {
            "v": [Work(self.dtype), *self.real_work(3 * n)],
            "d": [Work(self.dtype), *self.real_work(0), Work(self.library.integer)],
            "r": [
                integers(2 * len(wanted)),
                Work(self.dtype),
                *self.real_work(0),
                Work(self.library.integer),
            ],
            "x": [Work(self.dtype), *self.real_work(7 * n), integers(5 * n), integers(n)],
        }[driver[-1]]
        first, last = len(problem), len(problem) + len(matrices) + len(results) - 1
        arguments = [*problem, *matrices, *results, *work]
        values_at = last - has_a_range
        loosely = [first, *range(values_at, len(arguments))]
        after = self.agree(self.in_its_type(driver), *arguments, loosely=loosely)
        values = after[values_at][: len(wanted)]
        assert after[values_at][-1] == CANARY
        if job == "V" and driver[-1] == "x":
            assert (after[-2][: len(wanted)] == 0).all()
        elif job == "V" and has_a_range:
            support = after[last + 1]
            assert ((support >= 1) & (support <= n) if len(wanted) == n else support == CANARY).all()
        return after[last if has_a_range else first].values, values

    def eigen(self, n):
        whole, metric = self.definite(n), self.definite(n) / self.dtype(8 * n**0.5)
        drivers = (
            ["syevd", "syev", "syevr", "syevx", "sygvd", "sygv", "sygvx"] if n < 500 else ["syevd", "sygvd"]
        )
        for driver, (job, uplo) in itertools.product(drivers, ("VU", "VL", "NL") if n < 500 else ["VL"]):
            b = metric if "gv" in driver else np.eye(n, dtype=self.dtype)
            matrices = [Matrix(only_triangle(each, uplo, np.nan), CANARY) for each in (whole, b)]
            matrices = matrices[: 1 + ("gv" in driver)]
            vectors, values = self.eigenpairs(driver, "V", uplo, matrices, range(n))
            images = product(b, vectors) if n < 500 or "gv" in driver else vectors
            self.assert_close(times(vectors.conj().T, images), times(np.eye(n)))
            self.assert_close(times(images * values, images.conj().T), times(whole))
            if n < 500:
                wanted = range(n // 3, n // 2 + 1) if driver[-1] in "rx" else range(n)
                some, theirs = self.eigenpairs(driver, job, uplo, matrices, wanted)
                self.assert_close(theirs, values[wanted])
                if job == "V":
                    self.assert_close(product(whole, some), product(b, some) * theirs)

    def general_eigen(self, n):
        whole, spectra = self.general(n, n), []
        for job in "VN" if n < 500 else "V":
            parts = [self.vector(n).astype(self.dtype) for _ in range(1 if self.is_complex else 2)]
            arguments = ["N", job, n, Matrix(whole, CANARY), *parts, self.blank(1, 1), self.blank(n, n)]
            arguments += [Work(self.dtype), *self.real_work(2 * n)]
            after = self.agree("geev", *arguments, loosely=range(3, len(arguments)))
            assert all(part[-1] == CANARY for part in after[4 : 4 + len(parts)])
            values = after[4][:n] + (0 if self.is_complex else 1j * after[5][:n])
            spectra.append(values)
            if job == "N":
                assert np.abs(values[:, None] - spectra[0]).min(0).max() < 400 * n * self.epsilon
                continue
            packed = after[5 + len(parts)].values
            vectors = packed.astype(complex)
            for first in [] if self.is_complex else np.flatnonzero(values.imag > 0):
                vectors[:, first : first + 2] = packed[:, [first]] + packed[:, [first + 1]] * [1j, -1j]
            self.assert_close(times(whole, vectors), times(vectors * values))
            self.assert_close((abs(vectors) ** 2).sum(0), np.ones(n))

    def qr(self, n):
        for rows, columns in ((n, n + 7), (n, n), (2 * n + 7, n)):
            a = Matrix(self.pivoted(rows, columns), CANARY)
            # The sign of a reflector hangs on a small number unless the large ones lie on the diagonal.
            a.values[np.arange(n), np.arange(n)] += 16 * np.sqrt(rows)
            tau = self.vector(n).astype(self.dtype)
            reflectors, tau = self.agree("geqrf", rows, columns, a, tau, Work(self.dtype))[2:4]
        self.agree(self.in_its_type("orgqr"), rows, n, n, reflectors, tau, Work(self.dtype))
        wider = self.blank(rows, n + 2)
        wider.values[:, :n] = reflectors.values
        self.agree(self.in_its_type("orgqr"), rows, n + 2, n, wider, tau, Work(self.dtype))
        for side, trans in itertools.product("LR", "NC" if self.is_complex else "NT"):
            shape = (rows, 5) if side == "L" else (5, rows)
            c = Matrix(self.general(*shape), CANARY)
            self.agree(
                self.in_its_type("ormqr"), side, trans, *shape, n, reflectors, tau, c, Work(self.dtype)
            )

    def svd(self, n):
        for rows, columns in ((n, n), (2 * n + 7, n), (n, n + 7)) if n < 500 else [(n + 7, n)]:
            whole = self.pivoted(rows, columns)
            overwriting = "OS" if rows >= columns else "SO"
            cases = [("gesdd", job, overwriting if job == "O" else job * 2) for job in "SANO"]
            cases += [
                ("gesvd", jobs, jobs) for jobs in ("AA", "SS", "NN", "AS", "SA", "OS", "AO", "NS", "AN")
            ]
            for name, modes, jobs in cases if n < 500 else cases[:1]:
                u = self.blank(rows, rows if jobs[0] == "A" else n)
                vt = self.blank(columns if jobs[1] == "A" else n, columns)
                rest = self.real_work(n * (5 * n + 7 + 2 * (rows + columns)))
                rest += [self.library.integers(8 * n)] if name == "gesdd" else []
                arguments = [
                    rows,
                    columns,
                    Matrix(whole, CANARY),
                    self.vector(n),
                    u,
                    vt,
                    Work(self.dtype),
                    *rest,
                ]
                at = len(modes) + 2
                a, s, u, vt = self.agree(
                    name, *modes, *arguments, loosely=[at, at + 2, at + 3, at + 5, at + 6]
                )[at : at + 4]
                u = a.values[:, :n] if jobs[0] == "O" else u.values
                vt = a.values[:n] if jobs[1] == "O" else vt.values
                for job, vectors in zip(jobs, (u, vt.T), strict=True):
                    if job != "N":
                        self.assert_orthonormal(vectors)
                if "N" not in jobs:
                    self.assert_close(times(u[:, :n] * s[:n], vt[:n]), times(whole))

    def fit_arguments(self, a):
        rows, columns = a.shape
        b = self.blank(max(a.shape), 2)
        b.values[:rows] = self.general(rows, 2)
        results = (self.vector(min(a.shape)), self.real.type(1e-5), self.library.integers(1))
        return (
            rows,
            columns,
            2,
            Matrix(a, CANARY),
            b,
            *results,
            Work(self.dtype),
            *self.real_work(200 * len(b.values) + 1000),
            self.library.integers(50 * len(b.values)),
        )

    def least_squares(self, n):
        for rows, columns in ((n, n), (2 * n + 7, n), (n, n + 7)):
            a = self.pivoted(rows, columns)
            arguments = self.fit_arguments(a)
            b = arguments[4].values[:rows]
            result = self.agree("gelsd", *arguments, loosely=[3, 4, 9, 10])[4].values
            expected = copy.deepcopy(arguments)
            self.call(self.library.original, "gelsd", expected)
            self.assert_close(result[:columns], expected[4].values[:columns])
            if rows > columns:
                residual = product(a, result[:columns]) - b
                self.assert_close((abs(result[columns:]) ** 2).sum(0), (abs(residual) ** 2).sum(0))

    def everything(self, n):
        for check in (
            self.lu,
            self.cholesky,
            self.indefinite,
            self.triangles,
            self.eigen,
            self.general_eigen,
            self.qr,
            self.svd,
            self.least_squares,
        ):
            check(n)

    def same_bits(self, name, *arguments):
        for found, expected in zip(*self.both(name, *arguments), strict=True):
            found, expected = (np.asarray(getattr(each, "memory", each)) for each in (found, expected))
            assert np.array_equal(found, expected, equal_nan=found.dtype.kind in "fc"), (
                self.letter + name,
                found,
            )

    def troubled(self, n):
        """Matrices on which two correct libraries would disagree."""
        twins, hollow, vast, tiny, unknown, endless = (self.pivoted(n, n) for _ in range(6))
        twins[n // 2] = twins[3]
        hollow[:, n // 2] = 0
        vast *= np.finfo(self.dtype).max ** 0.6
        tiny *= np.finfo(self.dtype).tiny ** 0.6
        unknown[n - 1, 2] = np.nan
        endless[n - 1, 2] = -np.inf
        pivots, b = self.library.integers(n), Matrix(self.general(n, 2))
        for a in (twins, hollow, vast, tiny, unknown, endless, 0 * twins):
            self.same_bits("getrf", n, n, Matrix(a), pivots)
            self.same_bits("gesv", n, 2, Matrix(a), pivots, b)
            self.same_bits("potrf", "L", n, Matrix(a))
        self.same_bits("gesv", n, n, Matrix(self.pivoted(n, n)), pivots, Matrix(unknown))
        in_order = np.arange(1, n + 1, dtype=self.library.integer)
        self.same_bits("getri", n, Matrix(hollow), in_order, Work(self.dtype))
        self.same_bits("getrs", "N", n, 2, Matrix(hollow), in_order, b)
        self.same_bits("getrs", "N", n, 2, Matrix(self.definite(n)), in_order[::-1].copy(), b)
        semidefinite = self.definite(n)
        semidefinite[-1], semidefinite[:, -1] = semidefinite[0], semidefinite[:, 0]
        semidefinite[-1, -1] = semidefinite[0, 0]
        self.same_bits("posv", "U", n, 2, Matrix(semidefinite), b)
        for a in (semidefinite.real.astype(self.dtype), hollow * hollow.T):
            self.same_bits("sytrf", "L", n, Matrix(a), pivots, Work(self.dtype))
        self.same_bits("sytrs", "L", n, 2, Matrix(self.definite(n)), in_order[::-1].copy(), b)
        self.same_bits("sytrs", "U", n, 2, Matrix(hollow), in_order, b)
        self.same_bits("trtrs", "U", "N", "N", n, 2, Matrix(hollow), b)
        self.same_bits("trtri", "L", "N", n, Matrix(hollow))
        self.same_bits("potri", "L", n, Matrix(hollow))
        for metric in (semidefinite, -self.definite(n)):
            pair, work = (
                [Matrix(self.definite(n)), Matrix(metric)],
                [Work(self.dtype), *self.real_work(3 * n)],
            )
            self.same_bits(self.in_its_type("sygv"), 1, "V", "L", n, *pair, self.vector(n), *work)
        if self.is_complex:
            return
        for a in (twins, hollow, vast):
            self.same_bits("gelsd", *self.fit_arguments(a))
        self.same_bits("geqrf", n, n, Matrix(twins.T), self.vector(n), Work(self.dtype))
        for a in (vast, tiny, unknown):
            self.same_bits(
                "syevd", "N", "L", n, Matrix(a), self.vector(n), Work(self.dtype), Work(self.library.integer)
            )
            blanks = (self.blank(n, n), self.blank(n, n), Work(self.dtype), self.library.integers(8 * n))
            self.same_bits("gesdd", "S", n, n, Matrix(a), self.vector(n), *blanks)

    def factorisations(self, n):
        for rows, columns in ((n + 70, n), (n, n + 70), (n, n)):
            a = Matrix(self.pivoted(rows, columns), CANARY)
            self.agree("getrf", rows, columns, a, self.library.integers(n + 1))
        b = Matrix(self.general(n, 3), CANARY)
        self.agree("gesv", n, 3, a, self.library.integers(n + 1), b)
        for uplo, elsewhere in (("U", np.nan), ("l", CANARY)):
            a = Matrix(only_triangle(self.definite(n), uplo.upper(), elsewhere), CANARY)
            self.agree("potrf", uplo, n, a)
            self.agree("posv", uplo, n, 3, a, b)

    def failing_devices(self, n):
        """A device fails at ever later commands, each time in a new process."""
        a, b = Matrix(self.pivoted(n, n), CANARY), Matrix(self.general(n, 3), CANARY)
        for command in range(1, 28):
            if os.fork() == 0:
                os.environ["MOCK_FAIL_AT"] = str(command)
                self.agree("gesv", n, 3, a, self.library.integers(n), b)
                os._exit(0)
            assert os.wait()[1] == 0
            self.library.calls += 1


if __name__ == "__main__":
    job, kind, letters, *sizes = sys.argv[1:]
    library = Library(kind)
    for letter, size in itertools.product(letters, sizes):
        getattr(Checks(library, letter), job)(int(size))
    print(library.calls)
