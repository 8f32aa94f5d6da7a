"""Random calls of NumPy and SciPy. A family gives a statement's text, and the values of the names in it."""

import random

import numpy as np
from seeded_operands import (
    INEXACT,
    INTEGERS,
    REALS,
    TYPES,
    any_shape,
    array,
    axis_of,
    chance,
    choose,
    number,
    operand,
    values,
)

ENDS = [1, 2, 20_000, 2**30, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**40]


def ufuncs():
    everything = {each for each in vars(np).values() if isinstance(each, np.ufunc) and not each.signature}
    usual = "add subtract multiply divide power less equal maximum sqrt exp".split()  # noqa: SIM905
    name = choose(usual if chance(0.4) else sorted(each.__name__ for each in everything))
    shape, dtype = any_shape(), choose(TYPES)
    names = {"x": array(shape, dtype), "y": operand(shape, dtype), "z": operand(shape, dtype)}
    names["out"] = array(shape, dtype if chance(0.7) else None)
    inputs = "x" if getattr(np, name).nin == 1 else choose(["x, y", "y, x"])
    options = choose(
        ["", "", "", ", out=out", ", out=x", f", dtype='{choose(TYPES)}'", ", out=out, casting='unsafe'"]
    )
    operator = choose(["+", "-", "*", "/", "//", "%", "**", "&", "<<"])
    others = [
        f"x {operator} y",
        f"(x * 1) {operator} y",
        f"x {operator}= y",
        f"x[1:] {operator}= x[:-1]",
        f"x[::-1] {operator}= x",
        "x.clip(y, z)",
        "np.where(x, y, z)",
        "np.where(x > 0, x, y)",
        "np.subtract.outer(x[:30], out[:2].ravel()[:9])",
        "with np.errstate(all='raise'): x /= y",
        "np.add(x, y, out=np.lib.stride_tricks.as_strided(out, strides=[0] * out.ndim))",
    ]
    return choose(others) if chance(0.4) else f"np.{name}({inputs}{options})", names


def numbers_beside_arrays():
    """The loop that NumPy chooses for a number hangs on the ufunc, and in NumPy 1 on the value."""
    names = sorted(
        {each.__name__ for each in vars(np).values() if isinstance(each, np.ufunc) and each.nin == 2}
    )
    function = choose(
        [*(f"np.{each}" for each in names), "special.xlogy", "special.xlog1py", "special.betaln"]
    )
    narrowing = choose(["", "", "", ", dtype='float32'"])
    other = choose([number(), number(), 300, 20, np.full(9, 1e300)])
    return f"{function}({choose(['x, y', 'y, x'])}{narrowing})", {"x": array([2, 9]), "y": other}


def special_functions():
    of_one = """dawsn ellipe ellipk erf erfc erfi exp1 expi expit exprel fresnel gammaln j0 k0 k0e k1 k1e
        loggamma logit ndtr sici wofz y0 y1""".split()  # noqa: SIM905
    of_two = """beta chdtr chdtrc gammainc gammaincc hankel1 hankel2 iv ive jv kl_div kv kve xlogy
        yv""".split()  # noqa: SIM905
    of_one += ["airy", "erfcinv", "lambertw"]
    of_two += "eval_chebyt eval_hermite eval_legendre gammainccinv gammaincinv pdtr pdtrc stdtr".split()  # noqa: SIM905
    of_three = ["betainc", "betaincinv", "eval_genlaguerre", "fdtr", "fdtrc"]
    name = choose([*of_one, *of_two, *of_three, "ellipj"])
    before = "2, 3, " if name in of_three else "2, " if name in of_two else ""
    call = f"special.{name}({'x, x' if name in ('xlogy', 'ellipj') else before + 'x'})"
    return choose([call, call, f"with special.errstate(all='raise'): {call}"]), {"x": array(any_shape())}


def reductions():
    shape = any_shape() if chance(0.8) else [random.randint(100, 20_000)]
    axes = choose(
        [None, axis_of(shape), tuple(random.sample(range(len(shape)), random.randint(0, len(shape))))]
    )
    options = choose(["", "", ", keepdims=True"])
    name = choose(["sum", "sum", "mean", "max", "min", "any", "all", "var", "prod"])
    if name in ("sum", "mean") and chance(0.2):
        options += f", dtype='{choose(TYPES)}'"
    others = [
        f"np.{choose(['fmax', 'bitwise_xor', 'bitwise_or', 'logical_xor'])}.reduce(x, {axes}{options})",
        f"x.{choose(['argmax', 'argmin'])}({choose([None, axis_of(shape)])})",
        f"np.sum(x, {axes}, initial=3)",
    ]
    return choose(others) if chance(0.25) else f"np.{name}(x, {axes}{options})", {"x": array(shape)}


def short_reductions():
    shape = [choose([2, 3, 40, 700]), choose([1, 3, 5, 40]), choose([2, 3, 4, random.randint(5, 35)])]
    axes = tuple(random.sample(range(3), random.randint(1, 2)))
    name = choose(["sum", "sum", "sum", "max", "min", "any", "all"])
    return f"np.{name}(x, {axes})", {"x": array(shape, choose(REALS) if chance(0.6) else None)}


def copies():
    shape, dtype, order = any_shape(), choose(TYPES), choose("CFKA")
    names = {"x": array(shape), "y": operand(shape, dtype), "n": number()}
    factors = random.sample(shape, len(shape))
    return choose(
        [
            f"x.copy('{order}')",
            f"x.astype('{dtype}', '{order}', copy={chance(0.5)})",
            f"x.astype(np.dtype('{dtype}'))",
            f"np.array(x, {choose([None, repr(dtype), 'float'])}, order='{order}', ndmin={choose('025')})",
            f"np.asarray(x, {choose([None, repr(dtype)])}, '{order}')",
            f"np.{choose(['ascontiguousarray', 'asfortranarray', 'copy', 'ones_like'])}(x)",
            f"x.{choose(['flatten', 'ravel'])}({choose(['', repr(order)])})",
            f"np.reshape(x, {choose([-1, tuple(factors), (shape[0], -1), (-1, shape[-1]), (1, *shape)])})",
            f"np.copyto(x, y, '{choose(['unsafe', 'same_kind', 'safe'])}')",
            "np.copyto(x, y)",
            "x.fill(n)",
            f"x[{choose(['...', ':', '1:', '::2', '..., 1:', '0, ...', '-1', '1, :, 2:'])}] = {choose('yn')}",
            "x[1:] = x[:-1]",
            "x[...] = x[::-1]",
            f"np.repeat(x, {choose([0, 1, 3])}, {choose([None, axis_of(shape)])})",
            f"np.roll(x, {random.randint(-9, 9)}, {choose([None, axis_of(shape)])})",
            f"np.concatenate([x, {choose(['x', 'y', 'x[::-1]', 'x[:1]'])}, x], {axis_of(shape)})",
            "np.stack((x, x * x), -1)",
        ]
    ), names


def everyday_functions():
    shape, dtype = any_shape(), choose(REALS if chance(0.6) else TYPES)
    names = {
        "x": array(shape, dtype),
        "y": array(shape, dtype if chance(0.8) else None),
        "z": operand(shape, dtype),
        "n": number(),
        "mask": array(shape, "bool") if chance(0.8) else operand(shape, "bool"),
        "rows": values(any_shape(1), "intp", False) % max(1, shape[0] + chance(0.05)),
    }
    x = choose(["x", "(x * 1)"])  # whose values are still to come
    masked = choose(
        [f"divide({x}, y", f"divide(n, {x}", f"add({x}, z", f"multiply({x}, 16777217", f"sqrt({x}", "sqrt(n"]
    )
    return choose(
        [
            f"np.round({x}, {choose([0, 0, 2, -1, 9, 30])})",
            f"{x}.conj()",
            f"np.{choose(['array', 'asarray', 'ascontiguousarray'])}([{x}, {choose('xyyz')}, x])",
            f"np.array({x}, copy={choose([None, True])}, ndmin={choose('0135')})",
            f"np.{choose(['column_stack', 'dstack', 'concatenate'])}(({x}, y))",
            f"np.tile({x}, {choose([2, (2, 1), (1, 3, 1)])})",
            f"np.pad({x}, ({choose([0, 1])}, 2), '{choose(['constant', 'edge', 'wrap', 'reflect'])}')",
            f"np.diff({x}, prepend={choose([0, 0.5, 'np.float32(1)'])})",
            f"np.copyto(y, {choose([x, 'z', 'n', 'y[::-1]'])}, where=mask)",
            f"np.{masked}, out={choose('yyx')}, where=mask)",
            f"np.nan_to_num({x})",
            f"np.fill_diagonal(x, {choose('nnz')})",
            f"sum([{x}, y, {choose('xxz')}])",
            f"{x}[{choose(['rows', 'mask'])}, {choose([':', ':, :', '1:', '...'])}]",
            f"x[{choose(['rows', 'mask'])}, :] = n",
            f"np.take({x}, rows, {choose([0, 0, None, -1])})",
            f"(lambda both: [both.shape, list(both)[:3]])(np.broadcast({x}, z))",
        ]
    ), names


def indexing():
    shape, dtype = any_shape(), choose(TYPES)
    axis = axis_of(shape)
    length = shape[axis] if axis < len(shape) else 1
    mask = values(shape[: choose([1, len(shape)])], "uint8", False) > choose([0, 15, 28])
    if chance(0.1):
        mask = (mask * np.uint8(130)).view(bool)
    count = np.count_nonzero(mask) + chance(0.05)
    beyond = chance(0.05)
    names = {
        "x": array(shape, dtype),
        "mask": mask if chance(0.9) else array(mask.shape, "bool"),
        "y": array([count], dtype if chance(0.8) else None),
        "n": number(),
        "rows": values(any_shape(choose([1, 2])), "intp", False) % max(1, shape[0] + beyond),
        "places": values(any_shape(1), "intp", False) % max(1, 2 * length + beyond) - length,
    }
    statements = ["x[mask]", "x[mask] = y", "x[mask] = n", "x[rows]", "x.take(places)", "x[mask] += 1"]
    return choose([*statements, f"np.take(x, places, {axis})"]), names


def elements():
    shape, wanted = any_shape(choose([1, 2, 2, 3])), any_shape()
    names = {"x": array(shape), "labels": values(shape, "intp", False) % max(1, shape[-1])}
    for name, length in zip("ijk", shape, strict=False):
        own = [each if chance(0.8) else 1 for each in wanted[choose([0, 0, 1]) :]]
        places = values(own, "intp" if chance(0.95) else "int32", False) % max(1, 2 * length + chance(0.05))
        names[name] = np.asarray(places - length, order=choose("CCCCF"))
    indices = ", ".join("ijk"[: len(shape)])
    return choose(
        [
            *[f"x[{indices},]"] * 4,
            f"x[tuple(each[::-2] for each in [{indices}])]",
            "x[np.nonzero(x)]",
            "np.take_along_axis(x, labels, -1)",
        ]
    ), names


def scatters():
    shape = [choose([1, 2, 5, 9]) for _ in range(choose([1, 2, 2, 3]))]
    dtype = choose([*REALS, "int64", "int32", choose(TYPES)])
    wanted = choose([[40], [300], [7, 5]])
    names = {"x": values(shape, dtype, chance(0.2)) if chance(0.8) else array(shape, dtype), "n": number()}
    indices = "ijk"[: random.randint(1, len(shape))]
    for name, length in zip(indices, shape, strict=False):
        places = values(wanted[choose([0, 0, -1]) :], "intp", False) % (2 * length + chance(0.03)) - length
        names[name] = places.astype(choose(["intp"] * 6 + ["int8", "int32", "uint8", "uint64", "bool"]))
    terms = [each if chance(0.9) else 1 for each in [*wanted, *shape[len(indices) :]]]
    # For a vector, NumPy would read beyond the end of values that lack an axis.
    names["y"] = array(terms[len(shape) > 1 and chance(0.25) :], dtype if chance(0.8) else None)
    name = choose(["add"] * 4 + ["subtract", "maximum", "minimum", "multiply"])
    key = choose([f"({', '.join(indices)})", f"({', '.join(indices)},)"])
    return f"np.{name}.at(x, {key}, {choose([*'yyyyyyn1', 'x[-1]'])})", names


def missing_values():
    name = choose(["nanmedian", "nanpercentile", "nanquantile"])
    shape = [choose([1, 2, 7]) for _ in range(choose([2, 3]))]
    axis = random.randrange(len(shape))
    shape[axis] = choose([600, 701] if name == "nanmedian" and chance(0.5) else [1, 2, 5, 40])
    x = array(shape, choose([*REALS, *REALS, "int64", "float16"]), chance(0.15))
    if x.dtype.kind == "f" and x.flags.writeable:
        x[values(shape, "uint8", False) < choose([0, 3, 20])] = np.nan
        if chance(0.3):
            np.moveaxis(x, axis, -1)[choose([0, -1])] = np.nan
    elif x.dtype.kind == "i" and chance(0.5):
        x = np.where(x > 0, 2**63 - 1, -(2**63))  # whose differences overflow
    method = choose(["linear"] * 4 + ["nearest", "midpoint", "hazen", "inverted_cdf", "closest_observation"])
    q = choose([0.3, 1, [0, 0.25, 1], [[0.1], [0.5]], [], "np.float32(0.7)", "np.float64(0.5)"])
    axes = choose([axis, axis, axis, (0, -1)])
    options = f"{axes}" if name == "nanmedian" else f"{q}, {axes}, method='{method}'"
    return f"np.{name}(x, {options}, keepdims={chance(0.2)})", {"x": x}


def distinct_values():
    shape = any_shape() if chance(0.3) else [random.randint(2, 5000)]
    names = {name: array(shape, choose(["int64", "int32", choose(TYPES)])) for name in "xyz"}
    flags = choose(
        ["", "", ", return_inverse=True", ", True, True, True", ", return_counts=True", ", axis=0"]
    )
    return choose(
        [
            f"np.unique(x{flags})",
            f"np.lexsort({choose(['(x, y)', '[x, y, z]', '(x,)', 'np.stack([x, x[::-1]])', 'x'])})",
        ]
    ), names


def signals():
    shape = choose([[300], [30, 40], [4, 5, 9], [1, 50]])
    names = {"x": array(shape, choose([*INEXACT, "uint8", "int32"]), chance(0.1))}
    axis = random.randrange(len(shape))
    names["zi"] = array(
        [2 if n == axis else choose([each] * 5 + [1]) for n, each in enumerate(shape)], "float64"
    )
    return choose(
        [
            f"signal.lfilter([1, 0.5], [{choose([1, 2, 0])}, -0.3, 0.1], x, {axis}{choose(['', ', zi'])})",
            f"signal.lfilter(np.float32([1, 0.5]), np.float32([1, 0.3]), x, {axis_of(shape)})",
            f"signal.filtfilt([1, 0.5], [1, -0.3, 0.1], x, {axis}, padlen=2)",
            f"signal.sosfilt(signal.butter(3, 0.2, output='sos').astype('{choose('fd')}'), x, {axis})",
            f"signal.sosfilt([[1, 0.5, 0, 1, -0.3, 0.1]], x, {axis}, zi[None])",
            f"signal.sosfiltfilt(signal.butter(4, 0.2, output='sos'), x, {axis}, padlen=2)",
            f"signal.medfilt2d(x, {choose([1, 3, (5, 1), (3, 7), 41])})",
        ]
    ), names


def sorting():
    shape = any_shape() if chance(0.5) else [random.randint(2, 5000)]
    axis = choose([-1, axis_of(shape)])
    kind = choose([None, None, "'stable'", "'quicksort'", "'bogus'" if chance(0.1) else None])
    return choose(
        [
            f"np.sort(x, {choose([axis, None])}, {kind})",
            f"x.sort({axis}, {kind})",
            f"np.argsort(x, {choose([axis, None])}, {kind})",
            f"np.partition(x, {choose([0, -1, [0, 1], 5])}, {axis})",
            f"np.argpartition(x, {choose([0, -1, [0, 1]] * 3 + [5, [True]])}, {axis})",
            f"np.median(x, {choose([axis, None])})",
            f"np.percentile(x, {choose([30, [0, 2.5, 50, 100]])}, {choose([axis, None])})",
        ]
    ), {"x": array(shape)}


def searching():
    dtype = choose([*REALS, "int64"])
    table = values([choose([1, 2, 9, 700])], dtype, chance(0.2))
    names = {
        "table": np.sort(table) if chance(0.85) else choose([table, table[0, ...]]),
        "x": array(any_shape(), dtype if chance(0.9) else None),
        "y": array(table.shape, choose(REALS) if chance(0.9) else None),
    }
    return choose(
        [
            f"np.searchsorted(table, x, '{choose(['left', 'right'] * 9 + ['r'])}')",
            f"np.interp(x, table, y{choose(['', ', -1', ', right=np.nan', ', period=2'])})",
        ]
    ), names


def counting():
    shape = any_shape() if chance(0.9) else [150_000]
    names = {
        "x": array(shape),
        "w": array(shape, "float64", False),
        "edges": np.sort(values([9], "f8", False)),
    }
    names["k"] = array([random.randint(1, 900)], choose([*INTEGERS, "int64"]), False)
    bins = choose([1, 10, 333, "edges", "'sturges'"])
    bounds = choose([None, None, (-1, 1), (0.1, 0.7), (3, 3), (2, 1), "(np.float32(0), 0.7)"])
    return choose(
        [
            f"np.cumsum(x, {choose([None, axis_of(shape)])}, {choose([None, None, 'float'])})",
            f"np.maximum.accumulate(x, {axis_of(shape)})",
            f"np.histogram(x, {bins}, {bounds}, {chance(0.2)}, {choose([None, 'w'])})",
            f"np.histogram(w * 1e-310, {bins})",
            f"np.histogram(np.round(x, 1), {bins}, {bounds})",
            f"np.bincount({choose(['k', 'abs(k)'])}, minlength={choose([0, 50])})",
            "np.bincount(abs(k), k / 7)  # rounds",
        ]
    ), names


def with_its_rounding(statement):
    """On threads, only the products of tiny matrices lose the original's bits."""
    return statement + ("  # rounds if tiny" if "@" in statement or "matmul" in statement else "  # rounds")


def linear_algebra():
    stack = choose([[], [], [7], [3, 5], [40]])
    n = choose([1, 2, 3, 6, 20] if stack else [1, 5, 40, 70, 130])
    m = choose([n, n + 3, max(1, n - 2)])
    dtype = choose([*INEXACT, "float64", "int32"])
    a = array([*stack, n, n], dtype, False)
    a[..., range(n), range(n)] = 30 * n
    if chance(0.1):
        a[..., 0, :] = a[..., :, 0] = 0
    names = {"a": a, "b": array([*stack, n, m], dtype, False), "v": array([n], dtype, False)}
    part = choose("LU")
    statement = choose(
        [
            *(f"np.linalg.{name}(a)" for name in ("inv", "cholesky", "det", "slogdet")),
            "np.sort(abs(np.linalg.eigvals(a)))",
            f"np.linalg.solve(a, {choose('bv')})",
            f"np.linalg.eigvalsh(a, '{part}')",
            f"(lambda w, u: u * w[..., None, :] @ u.conj().swapaxes(-1, -2))(*np.linalg.eigh(a, '{part}'))",
            "(lambda u, s, vh: (s, u * s[..., None, :] @ vh))(*np.linalg.svd(b, False))",
            "(lambda q, r: (abs(r), q @ r))(*np.linalg.qr(b))",
            "np.linalg.lstsq(a, b, rcond=None)[0]",
            "a @ b",
            "np.tensordot(a, b, [[-2], [-2]])",
            "np.cov(b)",
        ]
    )
    is_tiny = stack and n <= 6 and not dtype.startswith("complex")
    return with_its_rounding(statement) if is_tiny else statement + "  # rounds", names


def stacks():
    """Mostly such as a device takes."""
    stack, n, dtype = choose([[37], [4, 10]]), choose([1, 2, 3]), choose(["float32", "float64"])
    a = np.ascontiguousarray(array([*stack, n, n], dtype, chance(0.05)))
    if chance(0.1):
        a[1] = 0
    names = {"a": a, "b": array([*choose([stack, [], [1]]), n, choose([1, 5])], dtype, False)}
    part = choose("LU")
    statement = choose(
        [
            "np.linalg.det(a)",
            "np.linalg.slogdet(a)",
            f"np.linalg.eigvalsh(a, UPLO='{part}')",
            f"(lambda w, u: (w, u * w[..., None, :] @ u.swapaxes(-1, -2)))(*np.linalg.eigh(a, '{part}'))",
            "(lambda u, s, vh: (s, u * s[..., None, :] @ vh))(*np.linalg.svd(a))",
            "np.linalg.svd(a, compute_uv=False)",
            "a @ b",
            "np.matmul(b.swapaxes(-1, -2), a)",
        ]
    )
    return with_its_rounding(statement), names


def einsums():
    subscripts = choose(
        ["ij,jk", "bij,bkj->kbi", "ij,ij->i", "ijk->ki", "ij,j,ij->ji", "iij,jk->ik", "ij->ji", "i,i"]
    )
    lengths = {each: choose([1, 2, 9, 14]) for each in "bijk"}
    dtype = choose([*INEXACT, "int64", "int8", "bool"])
    terms = subscripts.split("->")[0].split(",")
    names = {f"x{n}": array([lengths[each] for each in term], dtype, False) for n, term in enumerate(terms)}
    if chance(0.3):
        subscripts = subscripts.replace(choose("ij"), "...")
    return f"np.einsum('{subscripts}', {', '.join(names)})  # rounds", names


def transforms():
    shape = [choose([1, 2, 6, 15, 16]) for _ in range(choose([1, 2, 2, 3]))]
    name = f"{choose(['np.fft', 'fft'])}.{choose(['', 'i', 'r', 'ir'])}fft"
    norm = choose([None, None, "'ortho'", "'forward'"])
    axes = random.sample(range(len(shape)), random.randint(1, len(shape)))
    lengths = choose([None, None, [choose([1, 6, 15]) for _ in axes]])
    return choose(
        [
            f"{name}(x, {lengths and lengths[0]}, {axis_of(shape)}, {norm})",
            f"{name}n(x, {lengths}, {axes}, {norm})",
            f"{name}2(x)",
            f"np.fft.{choose(['fft', 'ifftn'])}(x, out=x)",
            "signal.fftconvolve(x, x)",
        ]
    ) + "  # rounds", {"x": array(shape, choose([*INEXACT, "float64", "int16"]), chance(0.1))}


def distances():
    width = choose([1, 3, 20])
    names = {
        name: array([choose([1, 2, 30]), width], choose([*REALS, "int32"]), chance(0.1)) for name in "xy"
    }
    metric = choose(["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "canberra", "minkowski"])
    return f"distance.{choose(['cdist(x, y', 'pdist(x'])}, '{metric}')  # rounds", names


def sparse_products():
    rows, columns, dtype = choose([1, 9, 200]), choose([1, 30, 200]), choose([*INEXACT, "int64"])
    dense = values([rows, columns], dtype, False) * (
        values([rows, columns], "uint8", False) > choose([3, 27])
    )
    names = {
        "dense": dense,
        "x": array([columns, *choose([[], [3], [13]])], choose([dtype, "float64"]), False),
    }
    products = ["sparse.csr_array(dense) @ x  # rounds on a device", "sparse.csc_array(dense) @ x  # rounds"]
    return choose(products), names


def filters():
    shape = choose([[300], [90, 40], [40, 5, 9], [3, 50]])
    names = {"x": array(shape, choose([*REALS, "uint8", "int32"]), False)}
    names["w"] = values([choose([1, 2, 3, 4]) for _ in shape], "float64", False)
    mode = repr(choose(["reflect", "constant", "nearest", "mirror", "wrap"]))
    return choose(
        [
            f"ndimage.gaussian_filter(x, {choose([0.5, 2])}, mode={mode})  # rounds",
            f"ndimage.{choose(['uniform', 'maximum'])}_filter(x, 3, mode={mode})",
            f"ndimage.correlate1d(x, w.ravel(), {axis_of(shape)}, x, {mode})  # rounds",
            f"ndimage.correlate(x, w, None, {mode}, {choose([0, 2])}, {choose([0, 0, -1])})  # rounds",
            f"ndimage.convolve(x, w, mode={mode})  # rounds",
        ]
    ), names


def windows():
    shape = choose([[300], [90, 40], [40, 5, 9], [3, 50]])
    dtype = choose([*REALS, "uint8", "int32", "complex128"])
    names = {"x": array(shape, dtype, chance(0.2))}
    names["w"] = values([choose([1, 2, 3, 4]) for _ in shape], "float64", False)
    names["v"] = array([choose([1, 2, 5, 12, 41, 200])], dtype if chance(0.9) else None, chance(0.1))
    names["at"] = array([len(shape), *choose([[1], [70], [9, 11]])], choose(REALS), False)
    mode = repr(choose(["reflect", "constant", "nearest", "mirror", "wrap", "grid-wrap"]))
    origin, overhang = choose([0, 0, -1]), choose(["full", "same", "valid", "f", 1])
    return choose(
        [
            f"ndimage.median_filter(x, w.shape, mode={mode}, origin={origin})",
            f"ndimage.percentile_filter(x, 30, footprint=w > w.min(), mode={mode}, cval=2)",
            f"ndimage.minimum_filter(x, footprint=w > w.min(), mode={mode}, origin={origin})",
            f"ndimage.grey_dilation(x, structure=w, mode={mode})",
            f"ndimage.map_coordinates(x, at, order={choose([0, 1, 3])}, mode={mode})",
            f"ndimage.zoom(x, 1.5, mode={mode})",
            f"np.convolve(x.ravel(), v, {overhang!r})",
            f"np.correlate({choose(['x.ravel(), v', 'x.ravel(), v', 'v, x.ravel()'])}, {overhang!r})",
        ]
    ), names


def neighbours():
    width = choose([1, 3])
    names = {"known": values([choose([1, 60]), width], "float64", False)}
    names["x"] = array(
        [*choose([[], [1], [50], [1, 50], [7, 4]]), width], choose([*REALS, "int32"]), chance(0.1)
    )
    tree = f"spatial.{choose(['KDTree', 'cKDTree'])}(known)"
    options = choose(["", "", "", ", p=1", ", workers=2"])
    return choose(
        [
            f"{tree}.query(x{choose(['', ', 3', ', k=[2]', ', distance_upper_bound=0.5'])}{options})",
            f"{tree}.query_ball_point(x, {choose([2, 2, 'abs(x[..., 0])'])}, return_length=True{options})",
            f"repr({tree}.query_ball_point(x, r=2{options}))",
        ]
    ), names


def draws():
    def one():
        size = choose([1, 7, 100, random.randint(1, 3000), (30, 41), 200_000 if chance(0.2) else 0])
        end = choose(ENDS)
        return choose(
            [
                f"g.{choose(['random', 'standard_normal'])}({size}, '{choose(REALS)}')",
                f"g.{choose(['normal', 'uniform'])}({choose([0, -1.5])}, {choose([1, 2, 2.5, 0])}, {size})",
                f"g.lognormal(0.5, {choose([1, 0.25, 0])}, {size})",
                "g.standard_normal(out=np.empty((9, 30), order='F'))",
                "g.integers(9, dtype='uint32')",
                f"g.integers({choose([0, -7, -(2**31)])}, {end}, {size}, '{choose('iqlB')}', {chance(0.3)})",
                f"g.integers({end}, size={size})",
            ]
        )

    source = "PCG64" if chance(0.9) else choose(["MT19937", "PCG64DXSM"])
    made = f"np.random.Generator(np.random.{source}({random.getrandbits(60)}))"
    return f"(lambda g: [{one()}, {one()}, {one()}, str(g.bit_generator.state)])({made})", {}


def with_arrays_for_parameters():
    def parameter():
        usual = [
            "g.random(30) + 2",
            "np.arange(30, dtype='f')",
            "np.ones((4, 1), int)",
            "[1.5] * 30",
            "2.5",
            "3",
        ]
        rare = [
            "np.linspace(-1, 1, 30)",
            "np.full(30, np.nan)",
            "np.full(30, 1e308)",
            "np.array(3.0)",
            "-0.0",
        ]
        return choose(usual if chance(0.9) else rare)

    size = choose([None, None, (4, 30), (3, 4, 30), 30])
    return choose(
        [
            f"g.normal({parameter()}, {parameter()}, {size})",
            f"g.uniform(-np.array({parameter()}), {parameter()}, size={size})",
            f"g.exponential({parameter()}, {size})",
        ]
    )


def distributions():
    def one():
        size = choose([1, 7, 100, random.randint(1, 3000), (30, 41), 200_000 if chance(0.2) else 0])
        positive = choose([0.3, 1, 2.5, 9.5, 400] * 3 + [0, -1])
        fraction = choose([0.02, 0.3, 0.9] * 4 + [0, 1, 2])
        trials, method = choose([0, 1, 9, 5000, 2.0]), choose(["zig", "inv"])
        of_one = (
            "chisquare exponential pareto poisson poisson power rayleigh standard_gamma standard_t weibull"
        )
        of_two = "beta f gamma gamma gumbel laplace logistic lognormal vonmises wald"
        return choose(
            [
                *[f"g.{choose(of_one.split())}({positive}, {choose(['', 'size='])}{size})"] * 2,
                *[f"g.{choose(of_two.split())}({choose([0.5, 3])}, {positive}, {size})"] * 2,
                f"g.{choose(['binomial', 'negative_binomial'])}({trials}, {fraction}, {size})",
                f"g.{choose(['standard_cauchy', 'standard_exponential', 'poisson', 'gamma'])}(size={size})",
                f"g.standard_exponential({size}, {choose(['float', 'np.float32'])}, '{method}')",
                f"g.geometric(p={fraction}, size={size})",
                "g.integers(9, dtype='uint32')",
                with_arrays_for_parameters(),
            ]
        )

    made = f"np.random.default_rng({random.getrandbits(60)})"
    return f"(lambda g: [{one()}, {one()}, str(g.bit_generator.state)])({made})", {}


def legacy_draws():
    def one():
        size = choose([1, 2, 7, 312, random.randint(1, 3000), (31, 41), (), 200_001 if chance(0.2) else 0])
        integers = choose(["int", "np.intc", "np.longlong", "bool"])
        return choose(
            [
                f"g.{choose(['random', 'random_sample', 'standard_normal'])}({size})",
                f"g.{choose(['rand', 'randn'])}({random.randint(1, 40)}, 3)",
                f"g.{choose(['normal', 'uniform'])}({choose([0, -1.5])}, {choose([1, 2.5, 0, -2])}, {size})",
                "g.randint(9, dtype='uint32')",  # which leaves the stream at an odd word
                f"g.randint({choose([0, -7, -(2**31)])}, {choose(ENDS)}, {size}, {integers})",
                f"g.choice({choose([1, 5, [-1, 1]])}, {size})",
                f"g.{choose(['exponential(', 'lognormal(0.5, '])}{choose([1, 0.25, 0])}, {size})",
                f"g.standard_exponential({size})",
                with_arrays_for_parameters(),
            ]
        )

    seed = random.getrandbits(32)
    made = f"np.random.RandomState({seed if chance(0.9) else f'np.random.PCG64({seed})'})"
    return f"(lambda g: [{one()}, {one()}, {one()}, {one()}, str(g.get_state(False))])({made})", {}


FAMILIES = {
    each.__name__: each
    for each in (
        *(ufuncs, numbers_beside_arrays, special_functions, reductions, short_reductions, copies),
        *(everyday_functions, indexing, sorting, searching, counting, linear_algebra, stacks, einsums),
        *(transforms, distances, sparse_products, filters, windows, neighbours, draws, legacy_draws),
        *(distributions, elements, scatters, missing_values, distinct_values, signals),
    )
}
