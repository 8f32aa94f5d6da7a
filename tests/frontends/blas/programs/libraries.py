"""Real libraries, called twice with the same arguments: through the preload, and directly."""

import ctypes
import glob
import importlib.util
import os
import shutil
from pathlib import Path

import numpy as np

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
CANARY = 12345


def bundled(package):
    folder = Path(importlib.util.find_spec(package).origin).parent.with_suffix(".libs")
    return str(next(folder.glob("libscipy_openblas*")))


class Library:
    def __init__(self, kind, mode=os.RTLD_DEEPBIND):
        path, self.prefix, self.suffix, self.integer = {
            "system": lambda: ("libopenblas.so.0", "", "", np.int32),
            "lapacke": lambda: ("liblapacke.so.3", "", "", np.int32),
            "wide": lambda: ("libopenblas64.so.0", "", "", np.int64),
            "reference": lambda: (glob.glob("/usr/lib/*/lapack/liblapack.so.3")[0], "", "", np.int32),
            "scipy": lambda: (bundled("scipy"), "scipy_", "", np.int32),
            # A copy, because NumPy has loaded its own already.
            "numpy": lambda: (shutil.copy(bundled("numpy"), "."), "scipy_", "64_", np.int64),
        }[kind]()
        # As a reference, its calls to itself must not come through the preload.
        self.original = ctypes.CDLL(path, mode)
        self.preload = ctypes.CDLL(None)
        self.calls = 0

    def integers(self, count):
        return np.full(count, CANARY, self.integer)

    def fortran(self, through, name, arguments):
        self.calls += through is self.preload
        arrays = []
        for argument in arguments:
            if isinstance(argument, Matrix):
                arrays += [argument.memory, np.array(argument.leading, self.integer)]
            elif isinstance(argument, str):
                arrays.append(np.array(argument.encode()))
            else:
                arrays.append(np.asarray(argument, self.integer if isinstance(argument, int) else None))
        lengths = [ctypes.c_size_t(1)] * (4 if through is self.original else 0)
        addresses = (ctypes.c_void_p(array.ctypes.data) for array in arrays)
        getattr(through, f"{self.prefix}{name}_{self.suffix}")(*addresses, *lengths)

    def cblas(self, through, name, arguments):
        self.calls += through is self.preload
        words = []
        for argument in arguments:
            if isinstance(argument, Matrix):
                words += [ctypes.c_void_p(argument.memory.ctypes.data), ctypes.c_int64(argument.leading)]
            elif isinstance(argument, int):
                words.append(ctypes.c_int64(argument))
            elif np.iscomplexobj(argument):
                words.append(argument.tobytes())
            else:
                words.append(np.ctypeslib.as_ctypes_type(argument.dtype)(argument))
        getattr(through, f"{self.prefix}cblas_{name}{self.suffix}")(*words)


class Matrix:
    """Values with padding after each run of them."""

    def __init__(self, values, padding=np.nan, row_major=False, gap=3):
        self.row_major = row_major
        runs = values if row_major else values.T
        self.length = runs.shape[1]
        self.leading = self.length + gap
        self.memory = np.full((runs.shape[0], self.leading), padding, values.dtype)
        self.memory[:, : self.length] = runs

    @property
    def values(self):
        runs = self.memory[:, : self.length]
        return runs if self.row_major else runs.T

    @property
    def padding(self):
        return self.memory[:, self.length :]


def only_triangle(values, uplo, elsewhere):
    rows, columns = np.indices(values.shape, sparse=True)
    return np.where(rows <= columns if uplo == "U" else rows >= columns, values, values.dtype.type(elsewhere))


def draw(random, letter, shape, sample):
    values = sample(random, shape) + (1j * sample(random, shape) if letter in "cz" else 0)
    return values.astype(DTYPES[letter])
