"""Everything that is hooked. To add a function, add a row here and a case in the property test.

A way that is written in Python takes the hooked function and then the call's arguments. Unless it matches
them exactly, it gives NotImplemented or raises an error of the kinds that bad arguments cause, having changed
nothing. The original then makes the call. Names that a version of NumPy or SciPy lacks are passed over.
"""

import _thread
import os
import re
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from . import _native, after_import, statements


class Row(NamedTuple):
    layer: str
    module: str
    functions: str
    name: str = ""  # in the report, unless it is each function's own
    way: str = "python"  # or one of the ways that the native module has
    on_threads: str = ""
    on_a_device: str = ""
    guess: float = 2e-9  # of the original's seconds, for each unit of the measure
    measure: str = "elements"


CORE = "numpy.core._multiarray_umath" if np.__version__.startswith("1.") else "numpy._core._multiarray_umath"
FACTORISATIONS = """cholesky_lo cholesky_up det eig eigh_lo eigh_up eigvals eigvalsh_lo eigvalsh_up inv
    lstsq lstsq_m lstsq_n qr_complete qr_r_raw qr_r_raw_m qr_r_raw_n qr_reduced slogdet solve solve1
    svd svd_f svd_s svd_m svd_m_f svd_m_s svd_n svd_n_f svd_n_s"""
# These keep no state between calls, and so may run on several threads.
SPECIAL = """airy beta betainc betaincinv betaln chdtr chdtrc dawsn digamma ellipe ellipj ellipk entr erf
    erfc erfcinv erfcx erfi erfinv eval_chebyt eval_genlaguerre eval_hermite eval_legendre exp1 expi expit
    expm1 exprel fdtr fdtrc fresnel gamma gammainc gammaincc gammainccinv gammaincinv gammaln hankel1
    hankel2 i0 i0e i1 i1e iv ive j0 j1 jv k0 k0e k1 k1e kl_div kv kve log1p log_expit log_ndtr loggamma
    logit ndtr ndtri pdtr pdtrc psi rel_entr sici stdtr voigt_profile wofz xlog1py xlogy y0 y1 yv _lambertw"""
METRICS = "braycurtis canberra chebyshev cityblock euclidean minkowski sqeuclidean".split()  # noqa: SIM905
SCIPY_FFTS = "scipy.fft._pocketfft.pypocketfft", "scipy.fft._duccfft.pyduccfft"
NDIMAGE = "scipy.ndimage._nd_image"
SIGNAL = "scipy.signal._sigtools"
ONE, TWO = "size_after_one", "size_after_two"

ufuncs = partial(Row, "ufuncs")
functions = partial(Row, "functions")
inner = partial(functions, measure="inner_elements")
pairs = partial(functions, guess=0.4e-9, measure="pairs")
stacks = partial(functions, "numpy.linalg", guess=5e-8, measure="stack")
images = partial(functions, NDIMAGE, guess=10e-9)
trees = partial(functions, "scipy.spatial._ckdtree", guess=200e-9)
draws = partial(Row, "random", "numpy.random", guess=5e-9)


def anywhere(module: str, function: str, way: str, guess: float, name: str = "") -> Row:
    return functions(module, function, name, on_threads=way, on_a_device=f"{way}_on_a_device", guess=guess)


def distributions(methods: str, measure: str) -> Row:
    paths = " ".join(f"Generator.{each}" for each in methods.split())
    return draws(paths, on_threads="draws.distribution", guess=10e-9, measure=measure)


ROWS = (
    ufuncs(CORE, "*", way="ufunc"),
    ufuncs("scipy.special._ufuncs", SPECIAL, way="ufunc"),
    *(ufuncs(CORE, each, way=each) for each in ("array", "asarray", "ascontiguousarray", "asfortranarray")),
    ufuncs(CORE, "asanyarray", way="asarray"),
    *(ufuncs("numpy", f"ndarray.{way}", way=way) for way in ("astype", "copy", "fill", "flatten", "ravel")),
    ufuncs("numpy", "ufunc.outer", way="outer", measure="product"),
    ufuncs("numpy", "ufunc.reduce", way="reduce"),
    *(ufuncs("numpy", way, way=way) for way in ("copyto", "where")),
    ufuncs("numpy", "ndarray.reshape", way="reshape"),
    ufuncs("numpy", "ndarray.argmax ndarray.argmin", on_threads="sorting.place_of_extreme", guess=0.5e-9),
    ufuncs("numpy", "ndarray.repeat", on_threads="joining.repeat"),
    functions("numpy", "ndarray.take", way="take", on_a_device="searching.take_on_a_device"),
    functions("numpy", "concatenate", on_threads="joining.concatenate", guess=4e-9),
    functions("numpy", "cov corrcoef median percentile quantile roll tensordot", way="name"),
    anywhere("numpy", "sort", "sorting.sorted_copy", 8e-9),
    anywhere("numpy", "ndarray.sort", "sorting.sort", 8e-9),
    anywhere("numpy", "ndarray.argsort", "sorting.argsort", 30e-9),
    anywhere("numpy", "ndarray.partition", "sorting.partition", 5e-9),
    functions("numpy", "ndarray.argpartition", on_threads="sorting.argpartition", guess=5e-9),
    functions("numpy", "lexsort", on_threads="sorting.lexsort", guess=100e-9),
    functions("numpy", "unique", on_threads="sorting.unique", guess=10e-9),
    functions("numpy", "nanmedian", on_threads="missing_values.median_of_short_lines", guess=30e-9),
    functions("numpy", "nanpercentile nanquantile", way="name"),
    inner("numpy", "apply_along_axis", on_threads="missing_values.along_an_axis", guess=50e-9),
    functions("numpy", "ndarray.searchsorted", on_threads="searching.searchsorted", guess=20e-9),
    functions(CORE, "interp", on_threads="searching.interp", guess=20e-9),
    functions("numpy", "ufunc.accumulate", "cumsum", on_threads="counting.accumulate"),
    functions("numpy", "ufunc.at", on_threads="scattering.at", guess=10e-9),
    anywhere("numpy", "histogram", "counting.histogram", 8e-9),
    anywhere("numpy", "bincount", "counting.bincount", 2e-9),
    anywhere(CORE, "c_einsum", "products.einsum", 1e-9, "einsum")._replace(measure="terms"),
    # What no device takes as a whole reaches the loops of the next row.
    functions("numpy", "matmul", on_a_device="products.matmul_on_a_device", guess=0.1e-9, measure="terms"),
    functions("numpy", "matmul matvec vecdot vecmat", way="products"),
    stacks("cholesky inv solve", on_a_device="stacks.solutions_or_factors"),
    stacks("det slogdet", on_a_device="stacks.determinants", guess=2e-8),
    stacks("eigvalsh", on_a_device="stacks.eigenvalues", guess=1e-7),
    stacks("svd", on_a_device="stacks.singular_values", guess=2e-7),
    functions("numpy.linalg._umath_linalg", FACTORISATIONS, way="factorisations"),
    functions("numpy.fft._pocketfft_umath", "fft ifft irfft rfft_n_even rfft_n_odd", "fft", "transforms"),
    functions("numpy.fft._pocketfft_internal", "execute", "fft", on_threads="transforms.lines", guess=8e-9),
    functions("numpy.fft", "fft ifft rfft irfft", "fft", on_a_device="transforms.on_one_axis", guess=8e-9),
    functions("numpy.fft", "fft2 ifft2 rfft2 irfft2", "fft", on_a_device="transforms.on_two", guess=15e-9),
    functions("numpy.fft", "fftn ifftn rfftn irfftn", "fft", on_a_device="transforms.on_axes", guess=15e-9),
    *(
        functions(each, "c2c c2r r2c", "fft", "python", "transforms.with_workers", "transforms.scipys", 8e-9)
        for each in SCIPY_FFTS
    ),
    *(
        pairs(
            "scipy.spatial._distance_pybind",
            " ".join(f"{kind}_{metric}" for metric in METRICS),
            kind,
            on_threads=f"distances.{kind}",
            on_a_device="distances.on_a_device",
        )
        for kind in ("cdist", "pdist")
    ),
    pairs(
        "scipy.spatial._distance_wrap",
        "cdist_cosine_double_wrap cdist_mahalanobis_double_wrap cdist_seuclidean_double_wrap",
        "cdist",
        on_threads="distances.into_a_matrix",
    ),
    trees("cKDTree.query", "nearest_neighbours", on_threads="searching.nearest_neighbours"),
    trees("cKDTree.query_ball_point", "neighbours_in_ball", on_threads="searching.neighbours_in_a_ball"),
    anywhere("scipy.sparse._sparsetools", "csr_matvec csr_matvecs", "products.csr", 2e-9, "csr_product"),
    anywhere("scipy.sparse._sparsetools", "csc_matvec csc_matvecs", "products.csc", 2e-9, "csc_product"),
    images("min_or_max_filter1d spline_filter1d uniform_filter1d", on_threads="filters.along_an_axis"),
    images("min_or_max_filter", on_threads="filters.extreme"),
    images("rank_filter", on_threads="filters.of_a_rank", guess=100e-9),
    images("geometric_transform", "map_coordinates", on_threads="filters.at_coordinates", guess=20e-9),
    functions(CORE, "correlate correlate2", "convolve", on_threads="filters.of_a_vector", guess=10e-9),
    functions(SIGNAL, "_linear_filter", "lfilter", on_threads="signals.recursive", guess=5e-9),
    functions("scipy.signal._sosfilt", "_sosfilt", "sosfilt", on_threads="signals.in_sections", guess=5e-9),
    functions(SIGNAL, "_medfilt2d", "medfilt2d", on_threads="signals.median", guess=100e-9),
    anywhere(NDIMAGE, "correlate1d", "filters.along_an_axis", 10e-9),
    anywhere(NDIMAGE, "correlate", "filters.correlate", 20e-9),
    draws("Generator.random Generator.standard_normal", on_threads="draws.standard", measure="size"),
    distributions("standard_cauchy standard_exponential", "size"),
    distributions("chisquare geometric pareto poisson power rayleigh standard_gamma standard_t weibull", ONE),
    distributions(
        "beta binomial f gamma gumbel laplace logistic lognormal negative_binomial vonmises wald", TWO
    ),
    draws("Generator.uniform RandomState.uniform", on_threads="draws.uniform", measure=TWO),
    draws("Generator.normal RandomState.normal", on_threads="draws.normal", measure=TWO),
    draws("Generator.exponential RandomState.exponential", on_threads="draws.exponential", measure=ONE),
    draws("Generator.integers", on_threads="draws.integers", measure=TWO),
    draws("RandomState.randint", "integers", on_threads="draws.legacy_integers", measure=TWO),
    draws("RandomState.lognormal", on_threads="draws.legacy_lognormal", measure=TWO),
    draws("RandomState.random_sample", "random", on_threads="draws.legacy_standard", measure="size"),
    draws("RandomState.standard_normal", on_threads="draws.legacy_standard", measure="size"),
    draws("RandomState.standard_exponential", on_threads="draws.legacy_standard", measure="size"),
)

# A smaller call is over before threads could have started on it.
FEWEST_ELEMENTS = 8192
SHORTEST_SECONDS_IN_PYTHON = 40e-6


def _way(path: str) -> Callable[..., Any] | None:
    # An import at the first large call could swallow an exception from the program's signal handler.
    module, _, name = path.partition(".")
    return getattr(import_module(f".{module}", __package__), name) if path else None


def _ignores_errors(special: Any) -> bool:
    """SciPy's loops would warn or raise on the thread that they run on."""
    return all(action == "ignore" for kind, action in special.geterr().items() if kind != "memory")


def _install(rows: list[Row]) -> None:
    for row in rows:
        module = sys.modules[row.module]
        for path in vars(module) if row.functions == "*" else row.functions.split():
            owner, _, attribute = path.rpartition(".")
            function = getattr(getattr(module, owner) if owner else module, attribute, None)
            if function is None:
                continue
            if row.way == "ufunc":
                _native.hook_ufunc(function, None if row.module == CORE else partial(_ignores_errors, module))
            elif row.way in ("factorisations", "products", "transforms"):
                _native.hook_gufunc(function, row.name or attribute.partition("_")[0].rstrip("1"), row.way)
            else:
                least = (
                    int(SHORTEST_SECONDS_IN_PYTHON / row.guess) if row.way == "python" else FEWEST_ELEMENTS
                )
                ways = _way(row.on_a_device), _way(row.on_threads)
                # Cython compiles a generic function once for each type, and calls the one that fits.
                for compiled in getattr(function, "__signatures__", {"": function}).values():
                    _native.hook_function(
                        compiled, row.name or attribute, row.way, row.measure, least, row.guess, *ways
                    )


def _before_fork() -> None:
    # Python warns of a fork in a process with threads. shunt's are ready for one.
    # `filterwarnings` would make every warning that has been shown once show again.
    entry = "ignore", re.compile(r"This process \(pid=\d+\) is multi-threaded"), DeprecationWarning, None, 0
    if _native.has_runtime() and _thread._count() == 0 and entry not in warnings.filters:
        warnings.filters.insert(0, entry)  # type: ignore[attr-defined]


def install() -> None:
    _native.hook_arrays()
    if _native.is_enabled("statements"):
        statements.install(sys.modules[CORE])
    by_module: dict[str, list[Row]] = {}
    for row in ROWS:
        if _native.is_enabled(row.layer):
            by_module.setdefault(row.module, []).append(row)
    for module, rows in by_module.items():
        after_import(module, partial(_install, rows))
    if sys.version_info >= (3, 12):
        os.register_at_fork(before=_before_fork)
