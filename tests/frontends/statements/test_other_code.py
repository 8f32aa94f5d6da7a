"""Code that shunt does not know meets each array as NumPy would have left it."""

import importlib.util
import sys

import pytest
from comparing import OPENING, compare, steps_on

PROGRAMS = {
    "threads and queues": """
        import queue, threading
        jobs, answers = queue.Queue(), queue.Queue()
        def work():
            while (job := jobs.get()) is not None:
                job *= 2
                answers.put(job.max())
        threading.Thread(target=work).start()
        for step in range(5):
            a = a * 0.5 + b
            jobs.put(a)
            print(answers.get(), (a + 1).max())
        jobs.put(None)""",
    "a thread that polls": """
        import threading, time
        shared = []
        def work():
            while not shared:
                time.sleep(0.001)
            shared.append(shared[0].max())
        threading.Thread(target=work).start()
        a + 1
        shared.append(a * b - 1)
        while len(shared) < 2:
            pass
        print(shared[1])""",
    "a fork right after a long loop": """
        import os
        def loop(x):
            for step in range(600):
                x = (x * 3 + 1) % 1009
            return x
        a = loop(a)
        if os.fork() == 0:
            os._exit(int(loop(a).max() % 100))
        print(os.wait()[1], a.max())""",
    "C code that fills an array which its callback indexes": """
        class Lazy:
            def __float__(self):
                return float(filled[mask][1]) + 1
        filled, mask = np.zeros(20000), a.ravel() * 2 > 0
        filled[:4] = [Lazy() for _ in range(4)]
        print(filled[:4], (filled * 1).max())""",
    "einsum's strides and zeros": """
        x = a[:, :100].copy()
        print(np.einsum("ij,ij->ij", x * -1, x * 0)[0, :2])
        print(np.einsum("jk,ki,ij->ij", x * 2, x * 3, np.ones((100, 1))).strides)""",
    "a length that does not fit": """
        bins, endless = (a.ravel() > 9) * 1, 1 / (a * 0)
        try:
            np.bincount(bins, minlength=2**70)
        except OverflowError as error:
            print(error)""",
    "multiprocessing": """
        import multiprocessing
        def work(x):
            return (x * x + a).max()
        a *= 3
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(work, [a + step for step in range(4)]))""",
    "joblib": """
        import joblib
        def work(x):
            return (x * 2 + a).max()
        a += b
        for backend in ("threading", "loky"):
            print(joblib.Parallel(2, backend)(joblib.delayed(work)(b - step) for step in range(4)))""",
    "generators and coroutines": """
        import asyncio, zlib
        def states(x):
            for _ in range(4):
                x = x * 0.5 + 1
                yield x
        async def change(x):
            x += 1
            await asyncio.sleep(0)
            return x * 3
        print([each[3, 4] for each in states(a)], list(map(zlib.crc32, states(b))), sum(states(a)).max())
        print(asyncio.run(change(a))[5, 5], max(each[0, 0] for each in states(a)))
        print(*zip((a * 2)[0, :3], b[1]))""",
    "ctypes": """
        import ctypes
        address = a.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
        view = memoryview(b)
        for step in range(3):
            a += b
            c = a * 2
            address[7000] = step
            b -= 1
            print(address[7001], c[35, 0], (a + 1)[35, 0], view[50, 50])""",
    "files": """
        mapped = np.memmap("mapped", float, "w+", shape=a.shape)
        plain = np.asarray(mapped)
        for step in range(3):
            plain[:] = a * step + 1
            c = plain * b
            with open("mapped", "r+b") as file:
                file.readinto(a)
                file.seek(0)
                file.write(c * 2)
            print(a.max(), c.max(), (mapped + 1).max())""",
    "finalisers, properties and formats": """
        import weakref
        class Holder:
            def __init__(self, x):
                self.x = x
            def __del__(self):
                print(self.x.tobytes()[80000:80008])
            @property
            def corner(self):
                return self.x[50, 50]
        print(Holder(a + b).corner, "{0.x[50][60]}".format(Holder(a * b)), f"{(a - b)[50, 2]:.2f} {a * 3}")
        c = a * 5
        reference = weakref.ref(c)
        d = c + 1
        del c
        print(reference(), d[50, 7], [(a * 2)[50:51, 0]] == [b[50:51, 0]], locals()["d"].tolist()[60][1])""",
    "objects that hand an array to C code": """
        import collections, functools, itertools, scipy.linalg.blas
        class Delegate:
            def __getattr__(self, name):
                return getattr(a, name)
        class Address:
            known = a.__array_interface__
            def __getattr__(self, name):
                return self.known if name == "__array_interface__" else object.__getattribute__(self, name)
        class Row:
            __call__ = staticmethod(np.negative)
            def __iter__(self):
                return iter(a[50, :2])
            def __array__(self, dtype=None, copy=None):
                return a.reshape(-1)
        def views():
            for _ in range(2):
                yield a[50, 3:4]
                a[50] *= -1
        defaults, counter, row = collections.defaultdict(a.copy), itertools.count(0, a[50]), Row()
        readers = [
            lambda: np.sqrt(Delegate())[50, 5],
            lambda: np.add(Address(), 1)[50, 5],
            lambda: [*row],
            lambda: list(row),
            lambda: max(*row),
            lambda: row(a)[50, 5],
            lambda: defaults[0][50, 5],
            lambda: (next(counter), next(counter)[5]),
            lambda: collections.deque(iterable=a[50, :2]),
            lambda: functools.lru_cache(a.item)(10000),
            lambda: sorted(views()),
            lambda: (a * 2, scipy.linalg.blas.dscal(3.0, row))[0][50, 5],
            lambda: (pow(np.concatenate([a, a]) + 1, 2) + 0)[50, 5],
            lambda: np.frompyfunc(a.item, 1, 1)(np.array([10000])),
            lambda: [7, 8].pop((a > 0).astype(int)[50, 5, ...]),
            lambda: a.transpose((b == b[50, 5]).astype(int)[50, 5:7]).shape,
        ]
        for reader in readers:
            b + 1
            a += 1
            print(reader())""",
    "reductions that are called as functions": """
        class Own:
            def __array_function__(self, function, types, args, kwargs):
                return function.__name__
        for name in "all amax amin any max min prod sum".split():
            reduce = getattr(np, name)
            print(reduce(np.floor(a * 2) + 1, axis=0)[:3], reduce(a > b), reduce(Own()))
        print(np.fft.fft(Own()), np.sum(a + 1, out=Own()), np.ptp(a + 1))""",
    "resizing and deleting": """
        def resized():
            c = a[0] + 1
            c.resize(300)
            return c
        c = resized()
        try:
            del (a + 1)[np.array([1, 2])]
        except ValueError as error:
            print(error, c[199:201], (a + b).max())""",
    "classes and caches that are made on the way": """
        import functools, gc, weakref
        def step(x):
            class Local:
                def get(self):
                    return x
            return functools.lru_cache(lambda: x + Local().get())()
        c = a * 2
        reference, d = weakref.ref(c), step(c)
        del c
        gc.collect()
        print(reference(), d.max())""",
    "a signal handler": """
        import signal
        signal.signal(signal.SIGALRM, lambda *_: seen.append(a.tobytes() == (b / 2).tobytes() or is_changing))
        seen, is_changing = [], False
        for count in range(20):
            signal.setitimer(signal.ITIMER_REAL, 0.002)
            while len(seen) == count:
                is_changing = True
                a, b = a + 1, b + 2
                is_changing = False
        print(all(seen))""",
    "matplotlib": """
        import io, zlib, matplotlib.figure
        figure = matplotlib.figure.Figure()
        image = figure.subplots().imshow(a * b)
        for step in range(2):
            a[:50] *= 2
            image.set_data(a + b)
            figure.savefig(file := io.BytesIO(), format="raw")
            print(zlib.crc32(file.getvalue()))""",
    "pandas": """
        import pandas
        table = pandas.DataFrame(b, copy=False)
        for step in range(3):
            b += a * 2
            print(table.iloc[50, 3], (table[4] + (a - 1)[:, 0]).max())
            print(table.groupby((a > 900)[:, 0]).size().tolist())""",
    "h5py": """
        import h5py
        with h5py.File("data.h5", "w") as file:
            data = file.create_dataset("x", data=a * 2)
            for step in range(3):
                data[10:] = (a + b)[10:]
                c = b + 1
                data.read_direct(b)
                print(c.max(), (b * 2).max())""",
    "numba": """
        import numba
        def scale(x, y):
            y[:] = x * 2 + 1
            return x[50, 50]
        c = np.empty_like(a)
        print(scale(a, c), c.max())
        print(numba.njit(scale)(a * b, c), (c + 1).max(), numba.vectorize(lambda x: x + 1)(a - b).max())""",
    "scipy": """
        from scipy import integrate, ndimage, optimize, sparse
        graph = sparse.csr_matrix(a[:, :100])
        for step in range(3):
            graph.data = graph.data * 2 + 1
            print(sparse.csgraph.dijkstra(graph, indices=50)[7])
        print(optimize.least_squares(lambda p: ((a * p[0] - b) / 1e4).ravel(), [1.0]).x.round(6))
        print(round(integrate.quad(lambda t: (a * t + b).max(), 0, 1)[0]))
        c = a + 1
        ndimage.maximum_filter(a * b, 3, output=a)
        print(c.max(), (a + c).max())""",
}


@pytest.mark.parametrize("place", ["cpu", "mock"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_it_prints_what_it_prints_without_shunt(shunt, name, place):
    if name in ("h5py", "joblib", "matplotlib", "numba", "pandas"):
        shunt.needs(name, importlib.util.find_spec(name))
    assert steps_on(compare(shunt, PROGRAMS[name], place)) > 1


@pytest.mark.parametrize("place", ["cpu", "mock"])
def test_a_function_is_recorded_under_c_code_that_holds_arrays(shunt, place):
    script = """
        def points():
            for step in range(20):
                yield b[step]
        def cost(row):
            row += (a * 2 + 1)[0]
            b[1:] += a[1:]
            return row
        print(sum(map(cost, points())).max(), max(map(cost, points()), key=np.max).max(), b.max())"""
    assert steps_on(compare(shunt, script, place)) > 120


def test_an_audit_hook_hears_of_no_trace_function(shunt):
    script = """
        import sys, zlib
        heard = []
        sys.addaudithook(lambda event, _: heard.append(event))
        sys.settrace(None)
        print((a + b + 1).sum(), zlib.crc32(a), heard.count("sys.settrace"))"""
    assert steps_on(compare(shunt, script, "cpu")) > 0


def test_a_debugger_sees_every_line_and_every_value(shunt):
    script = """
        a += b
        breakpoint()
        c = a * 2
        c += 1
        print(c[50, 50])"""
    commands = "p a[50, 50]\nnext\np c[50, 50]\nnext\ncontinue\n"
    assert steps_on(compare(shunt, script, stdin=commands)) == 2
    words = (
        sys.executable,
        "-m",
        "pdb",
        "-c",
        "break 6",
        "-c",
        "continue",
        "-c",
        "p a[50, 50]",
        "-c",
        "quit",
        "program.py",
    )
    assert steps_on(compare(shunt, "\na += b\nc = a * 2", words=words)) == 0


def test_tools_find_the_program_as_it_was_written(shunt):
    script = """
        import dis, sys, zlib
        def step(x):
            return x * 2 + 1, sys._getframe().f_back.f_code.co_name, sys.gettrace(), sys.getprofile()
        print(step(a)[1:], zlib.crc32(step.__code__.co_code))
        dis.dis(step)"""
    assert steps_on(compare(shunt, script)) > 1


def test_pytest_explains_a_failed_assertion(shunt):
    test = "def test_it():\n    c = np.ones(20000) + 1\n    assert (c * 2)[7] + (c - 1).max() == 3\n"
    (shunt.folder / "test_it.py").write_text(OPENING + test)
    words = "sh", "-c", f"{sys.executable} -m pytest -q -p no:cacheprovider test_it.py | grep '^E  *assert'"
    assert steps_on(compare(shunt, "", words=words)) > 1


def test_a_notebook_keeps_its_arrays_from_cell_to_cell(shunt):
    cells = [
        OPENING,
        "for step in range(3):\n    a = a * 0.5 + b\n    print(a[50, 50])",
        "a += 1",
        "(a * 2)[50, :2]",
    ]
    words = shunt.notebook(cells)
    assert steps_on(compare(shunt, "", words=words, IPYTHONDIR=shunt.folder), "mock") > 0
