"""Writes random NumPy programs. As a script, it runs those in a folder, and pickles all that they leave."""

import pickle
import random
import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np

PREAMBLE = """\
import ctypes, io, pickle, zlib
import numpy as np, scipy.fft, scipy.sparse
exact, close, kept = [], [], {{}}
rng = np.random.default_rng({seed})
def fresh(shape, dtype):
    values = rng.integers(1, 40, shape) / 4 * rng.choice([1, 1, 1, -1], shape)
    values = values + 1j * values[..., ::-1] if dtype in "FD" else values > 2 if dtype == "?" else values
    return values.astype(dtype)
def checksum(x):
    return zlib.crc32(np.nan_to_num(x + 0).tobytes())
def overwrite(x):
    if x.flags.c_contiguous and x.flags.writeable:
        ctypes.memset(x.ctypes.data, 0, x.nbytes // x.itemsize // 3 * x.itemsize)
def halves(x):
    yield x - x // 2 if x.dtype.kind in "iu" else x
    yield x[::-1]
class Box:
    def __init__(self, content):
        self.content = content
    @property
    def doubled(self):
        return self.content + self.content
    def __getitem__(self, key):
        return self.content[key]
"""
TYPES = "ddddddddffDDFllih?BQ"
CALM = "+ + + - - * *".split()  # noqa: SIM905
OPERATORS = [*CALM, "/", "/", "//", "%", "<", ">=", "==", "&", "|", "^"]
EXACT = "negative abs sqrt floor rint sign square isfinite logical_not conjugate".split()  # noqa: SIM905
CLOSE = "exp sin cos tanh arctan log1p log".split()  # noqa: SIM905
TRANSFORMS = "fftn ifftn rfftn irfftn fft rfft".split()  # noqa: SIM905


class Writer:
    """It runs each statement as it writes it, and so knows the shapes."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.lines = [PREAMBLE.format(seed=seed)]
        self.space = {}
        exec(self.lines[0], self.space)
        self.shape = self.pick([(41, 53), (70, 130), (9, 11, 23), (3000,), (700, 3), (48, 48), (3, 2100)])
        # A device leaves a tape with an infinity or an odd type to the host.
        self.is_calm = self.random.random() < 0.5
        self.names = []
        for number in range(5):
            dtype = self.pick("ddfD" if self.is_calm else TYPES)
            order = ".copy('F')" if self.chance(0.15) else ""
            self.add(f"a{number} = fresh({self.shape}, '{dtype}'){order}")
            self.names.append(f"a{number}")

    def chance(self, probability):
        return self.random.random() < probability

    def add(self, text):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                exec(text, self.space)
        except Exception:
            text = f"try:\n{textwrap.indent(text, '    ')}\nexcept Exception as error:\n"
            text += "    exact.append((type(error).__name__, str(error), error.__traceback__.tb_lineno))"
        self.lines.append(text)

    def part_shape(self):
        if self.chance(0.45):
            return self.shape
        return tuple(self.pick([n, n - 2, n - 2, n - 1, (n + 1) // 2, 1]) for n in self.shape)

    def view(self, shape, may_broadcast=False):
        name = self.pick(self.names)
        slices = []
        for whole, length in zip(self.shape, shape, strict=True):
            length = 1 if may_broadcast and self.chance(0.08) else length
            step = 2 if 2 * length - 1 <= whole and self.chance(0.4) else 1
            first = self.random.randint(0, whole - 1 - step * (length - 1))
            last = first + step * (length - 1)
            backwards = f"{last}:{first - 1 if first else ''}:{-step}"
            slices.append(backwards if self.chance(0.08) else f"{first}:{last + 1}:{step}")
        if shape == self.shape and self.chance(0.75):
            return name + (".T" if shape == shape[::-1] and self.chance(0.25) else "")
        return f"{name}[{', '.join(slices)}]" + self.pick([*[""] * 20, ".real", ".imag"])

    def number(self):
        usual = ["2", "0.5", "-1.25", "3", "0.1", "np.float64(0.75)", "np.float32(1.5)"]
        return self.pick(
            usual if self.is_calm else [*usual, "0", "1e300", "1j", "True", "np.nan", "300", "np.int8(3)"]
        )

    def formula(self, shape, depth=3):
        if depth == 0 or self.chance(0.15):
            return self.view(shape, may_broadcast=True)
        x, y = self.formula(shape, depth - 1), self.formula(shape, depth - 1)
        operator = self.pick(CALM if self.is_calm else OPERATORS)
        usual = [
            *[f"({x} {operator} {y})"] * 6,
            *[f"({self.number()} {operator} {x})", f"({x} {operator} {self.number()})"] * 2,
            f"({x} / (2 + {y}.real ** 2))",
            f"(-{x})",
            f"np.where({x}.real > 1, {y}, {self.number()})",
            f"np.{self.pick(['maximum', 'minimum'])}({x}.real, {y}.real)",
            f"np.roll({x}, {self.random.randint(-3, 3)}, {self.random.randrange(len(shape))})",
            f"np.clip({x}.real, -2, 3)",
            f"Box({x}).doubled",
            f"{x}.copy()",
        ]
        rare = [
            f"np.{self.pick(EXACT)}({x}.real)",
            f"{x}.astype('{self.pick(TYPES)}')",
            f"({x}.real ** 0.5)",
            f"(~{x})",
        ]
        return self.pick(usual if self.is_calm else usual + rare)

    def write(self):
        name, other, shape = self.pick(self.names), self.pick(self.names), self.part_shape()
        value = self.formula(shape)
        # Feeding a value back unscaled would soon overflow everywhere.
        scaled = f"np.clip({value}.real, -9, 9)" if self.is_calm else value
        whole, ufunc = self.formula(self.shape), self.pick(["add", "multiply"])
        element = ", ".join(str(self.random.randrange(n)) for n in self.shape)
        return self.pick(
            [
                *[f"{self.view(shape)}[...] = {scaled}"] * 4,
                *[f"{self.view(shape)}[:] {self.pick('+-')}= {scaled}"] * 3,
                *[f"{name} = {whole} / 64 + {other}"] * 3,
                f"{name} {self.pick('+-*')}= {self.number()}",
                f"{self.view(shape)}[...] = {self.view(shape)}",
                f"{name}[{self.pick(['0', '-1', '..., 0', '..., -1', element])}] = {self.number()}",
                f"{name}[..., 0] = {other}[..., 1].real",
                f"{name}[{other}.real > 2] = {self.number()}",
                f"np.{ufunc}({scaled}, {self.view(shape)}.real, out={self.view(shape)})",
                f"{name}, {other} = {other}, {name}",
                f"{name} = {other}[::-1]",
                f"{name} = np.{self.pick(['zeros', 'ones'])}_like({other}) + {name}",
                f"{name} = np.zeros({self.shape}); {name}[1:] = {other}[:-1].real",
                f"{name} = np.concatenate([{other}[1:], {other}[:1] * 2])",
                f"{name} = {other}[rng.permutation({self.shape[0]}) - 1]",
                f"{name}.fill({self.number()})",
                f"mask = {other}.real > 2; {name}[mask] = {name}[mask] * 0.5 - 1",
                f"{name}[{self.indices(other)}] = {self.pick([self.number(), f'{name}[0] * 2'])}",
                f"kept['{name}'] = Box({value})",
            ]
        )

    def read(self):
        name, shape = self.pick(self.names), self.part_shape()
        value, axis = self.formula(shape, 2), self.random.randrange(len(self.shape))
        element = ", ".join(str(self.random.randrange(n + (not self.is_calm))) for n in self.shape)
        flat = f"{name}.real.reshape({self.shape[0]}, -1)"
        return self.pick(
            [
                *[f"exact.append({value})"] * 3,
                f"exact.append({name}[{element}])",
                f"exact.append({value}.real.{self.pick(['max', 'min', 'any'])}({self.pick(['', axis])}))",
                f"exact.append(({value}.real > 0).sum(axis={axis}, keepdims=True))",
                f"exact.append({name}[{name}.real > 3])",
                f"exact.append([x + x for x in halves({value})])",
                f"exact.append([Box({name})[1:3] * 2, *zip({name}[:2], 'ab')])",
                f"exact.append(np.array({name}[:2].tolist()))",
                f"exact.append(np.subtract.outer({name}.real[..., 1:3], {flat}[:5, 0] * 2.0))",
                f"exact.append([*map(lambda x: x * 2, {name}[:2]), *map(float, ({flat} * 2)[:3, 0])])",
                f"close.append(np.{self.pick(CLOSE)}(abs({value}.real) + 1))",
                f"close.append(abs({value}).{self.pick(['sum', 'mean'])}({self.pick(['', axis])}))",
                f"close.append(abs({flat}[:60]) @ abs({flat}[:9].T))",
                f"close.append(np.fft.{self.pick(TRANSFORMS)}({name}.real))",
                f"close.append(scipy.sparse.eye({self.shape[0]}, k=1, format='csr') @ ({flat}[:, 0] * 2.0))",
            ]
        )

    def indices(self, name, axis=0):
        """Some are out of range, unless the program is calm."""
        length = self.shape[axis] + self.chance(0 if self.is_calm else 0.3)
        return f"(({name}.real.ravel()[:900] > 2) * {length} + np.arange(900) * 7) % {2 * length} - {length}"

    def heavy(self):
        name, other = self.pick(self.names), self.pick(self.names)
        value, rank = f"({name}.real * 2)", len(self.shape)
        axis = self.pick([None, -1, self.random.randrange(rank), *[rank] * (not self.is_calm)])
        labels = "ijk"[:rank]
        kept = "".join(self.random.sample(labels, self.random.randint(0, rank)))
        places = ", ".join(self.indices(other, each) for each in range(self.random.randint(1, rank)))
        factors, norm = ["ones", "eye"], self.pick([None, "ortho"])
        bins = f"abs({self.indices(other)})"
        stack = (
            f"abs({value}).ravel()[:1200].reshape({self.pick(['20, 12, 5', '4, 1, 60, 5', '4, 6, 10, 5'])})"
        )
        return self.pick(
            [
                f"exact.append({value}.arg{self.pick(['max', 'min'])}({axis}, keepdims={self.chance(0.3)}))",
                f"exact.append(np.sort({value}, {axis}))",
                f"exact.append(np.argsort({value}, {axis}, kind={self.pick([None, 'stable'])!r}))",
                f"exact.append(({value} + rng.random({self.shape})).argsort())",
                f"exact.append(np.cumsum({value} > 3, {axis}))",
                f"exact.append(({name} * 2)[{places}])",
                f"exact.append({value}[{other}.real[{self.pick(['...', '..., 0'])}] > {self.pick([3, 99])}])",
                f"exact.append(np.bincount({bins}, minlength={self.pick([0, 5000])}))",
                f"close.append(np.bincount({bins}, abs({value}).ravel()[:900]))",
                f"close.append(x := abs({value})); np.add.at(x, {bins}, {self.pick(['2', 'x[0] * 2'])})",
                f"close.append(abs({value}).cumsum({axis}))",
                f"close.append(np.einsum('{labels},{labels}->{kept}', abs({value}), abs({value})))",
                f"close.append({stack}{self.pick(['', '.swapaxes(0, -3)'])} @ np.{self.pick(factors)}(5))",
                f"close.append(scipy.fft.{self.pick(TRANSFORMS)}({value}, norm={norm!r}))",
            ]
        )

    def opaque(self):
        name = self.pick(self.names)
        return self.pick(
            [
                f"exact.append(checksum({name}))",
                f"overwrite({name})",
                f"exact.append(pickle.loads(pickle.dumps({name})))",
                f"exact.append(np.frombuffer(bytes(memoryview({name})), {name}.dtype))",
                f"{name}.real.sort()",
                f"rng.shuffle({name})",
                f"{name}.flat[::7] = 2",
                f"exact.append(sum([{name}, {name}]))",
            ]
        )

    def statement(self, depth=0):
        kind = self.random.random()
        if kind < 0.12 and depth < 2:
            body = "\n".join(self.statement(depth + 1) for _ in range(self.random.randint(1, 4)))
            modes = ["ignore", "warn"] if self.is_calm else ["ignore", "warn", "raise"]
            heads = ["for step in range(3):"] * 3 + [
                f"with np.errstate(all='{self.pick(modes)}', under='ignore'):"
            ]
            return self.pick(heads) + "\n" + textwrap.indent(body, "    ")
        kinds = {0.68: self.write, 0.85: self.read, 0.96: self.heavy, 1: self.opaque}
        return next(write for bound, write in kinds.items() if kind < bound)()

    def program(self):
        for _ in range(25):
            self.add(self.statement())
        self.add(f"exact += [{', '.join(self.names)}, *(box.content for box in kept.values())]")
        return "\n".join(self.lines) + "\n"


def described(value):
    """With what pickling would lose."""
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    if not isinstance(value, np.ndarray):
        return value
    strides = [stride for stride, length in zip(value.strides, value.shape, strict=True) if length > 1]
    return [value, strides, value.flags.owndata, value.flags.writeable]


def outcome_of(file):
    space = {"__name__": file.stem}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            exec(compile(file.read_text(), str(file), "exec"), space)
        except Exception as error:
            space["exact"].append(str(error))
    shown = [(each.category.__name__, str(each.message), each.filename, each.lineno) for each in caught]
    return {"exact": described(space["exact"]), "close": described(space["close"]), "warnings": shown}


if __name__ == "__main__":
    outcomes = {file.name: outcome_of(file) for file in sorted(Path(sys.argv[1]).glob("program_*.py"))}
    Path(sys.argv[2]).write_bytes(pickle.dumps(outcomes))
