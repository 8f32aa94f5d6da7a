"""Large draws from `default_rng` and from `RandomState`, with the same bits and the same final state."""

import functools
import math
import os
from typing import Any

import numpy as np
from numpy.random import MT19937, PCG64, Generator, RandomState, _generator

from . import _native
from .parts import Array, Function, Strictly, require

LIBRARY = os.fsencode(_generator.__file__)
UNSCALED = -0.0, 1.0  # adding -0 changes no number
INTEGERS = int, np.int32, np.int64
NUMBERS = *INTEGERS, float, np.float32, np.float64
# The parameters of each method of a `Generator`, and their defaults. NumPy exports a C function for each.
DISTRIBUTIONS: dict[str, dict[str, float | None]] = {
    "beta": {"a": None, "b": None},
    "binomial": {"n": None, "p": None},
    "chisquare": {"df": None},
    "f": {"dfnum": None, "dfden": None},
    "gamma": {"shape": None, "scale": 1.0},
    "geometric": {"p": None},
    "gumbel": {"loc": 0.0, "scale": 1.0},
    "laplace": {"loc": 0.0, "scale": 1.0},
    "logistic": {"loc": 0.0, "scale": 1.0},
    "lognormal": {"mean": 0.0, "sigma": 1.0},
    "negative_binomial": {"n": None, "p": None},
    "pareto": {"a": None},
    "poisson": {"lam": 1.0},
    "power": {"a": None},
    "rayleigh": {"scale": 1.0},
    "standard_cauchy": {},
    "standard_exponential": {},
    "standard_gamma": {"shape": None},
    "standard_t": {"df": None},
    "vonmises": {"mu": None, "kappa": None},
    "wald": {"mean": None, "scale": None},
    "weibull": {"a": None},
}
VALID_PARAMETERS = (), (0.3,), (7, 0.3)  # for all of those, by how many they have
COUNTS = "binomial", "geometric", "negative_binomial", "poisson"


def _fill(generator: Any, name: str, parameters: tuple[float, ...], numbers: Array) -> Array:
    """The name is that of NumPy's C function without `random_`, or for `RandomState` one of shunt's own."""
    first, second, *_ = *parameters, 0, 0
    if type(generator) is RandomState:
        source = generator._bit_generator
        require(
            _native.draw_from_twister(name, (first, second), numbers, generator, source.capsule, source.lock)
        )
        return numbers
    source = generator.bit_generator
    if name != "integers":
        name = f"random_{name}{'_f' if numbers.dtype.char == 'f' else ''}"
    is_even = "uniform" in name
    require(_native.draw(LIBRARY, name, (first, second), is_even, numbers, source.capsule, source.lock))
    return numbers


def _new(kind: type) -> Any:
    return RandomState(1) if kind is RandomState else Generator(PCG64(1))


def _state_of(generator: Any) -> Any:
    if type(generator) is Generator:
        return generator.bit_generator.state
    _, words, *rest = generator.get_state()
    return words.tobytes(), rest


@functools.cache
def _is_numpys_way(way: Function, method: Function, kind: type, sample: tuple[Any, ...], *rest: Any) -> bool:
    """A version of NumPy may draw or round in another way, so each is first tried on a sample."""
    own, numpys = _new(kind), _new(kind)
    for size in (5001, 3):
        found, expected = way(own, *sample, size, *rest), method(numpys, *sample, size, *rest)
        if found.dtype.char != expected.dtype.char or found.tobytes() != expected.tobytes():
            return False
    return bool(_state_of(own) == _state_of(numpys))


def _require_known(way: Function, method: Function, generator: Any, sample: Any, *rest: Any) -> None:
    kind: type = type(generator)
    require(
        (kind is Generator and type(generator.bit_generator) is PCG64)
        or (kind is RandomState and type(generator._bit_generator) is MT19937)
    )
    require(_is_numpys_way(way, method, kind, sample, *rest))


def _empty(size: Any, dtype: Any = np.float64) -> Array:
    require(isinstance(size, (int, np.integer, tuple, list)))
    return np.empty(size, dtype)


def _number(value: Any) -> float:
    require(type(value) in NUMBERS and math.isfinite(value))
    return float(value)


def _numbers(value: Any) -> Array:
    if type(value) in (list, tuple):
        value = np.array([_number(each) for each in value])
    require(_native.is_plain(value) or type(value) in NUMBERS)
    numbers: Array = np.asarray(value).astype(np.float64, casting="safe", copy=False)
    require(np.isfinite(numbers).all())
    return numbers


def _standard(name: str, generator: Any, size: Any, dtype: Any = np.float64, out: Any = None) -> Array:
    numbers = _empty(size, dtype) if out is None else out
    require(_native.is_plain(numbers))
    if type(generator) is RandomState:
        return _fill(generator, name, UNSCALED, numbers)
    return _fill(generator, f"standard_{name}", (), numbers)


STANDARD = {name: functools.partial(_standard, name) for name in ("uniform", "normal", "exponential")}


def _standard_way(method: Function) -> Function:
    return STANDARD[method.__name__.removeprefix("standard_") if "standard" in method.__name__ else "uniform"]


def standard(
    method: Function, generator: Any, /, size: Any = None, dtype: Any = np.float64, out: Any = None
) -> Any:
    require(out is None or (size is None and _native.is_plain(out) and out.dtype == dtype))
    require(np.dtype(dtype).char in "fd")
    _require_known(_standard_way(method), method, generator, (), np.dtype(dtype).name)
    return _standard_way(method)(generator, size, dtype, out)


def legacy_standard(method: Function, generator: Any, /, size: Any = None) -> Any:
    _require_known(_standard_way(method), method, generator, ())
    return _standard_way(method)(generator, size)


def _scaled(name: str, generator: Any, offset: Any, factor: Any, size: Any) -> Array:
    """`offset + factor * standard`. So the parameters have no effect on the stream, and may be arrays."""
    if type(offset) in NUMBERS and type(factor) in NUMBERS:
        offset, factor = _number(offset), _number(factor)
        require(factor > 0)
        has_no_offset = name == "exponential" and type(generator) is Generator
        return _fill(generator, name, (factor,) if has_no_offset else (offset, factor), _empty(size))
    offset, factor = _numbers(offset), _numbers(factor)
    shape = np.broadcast_shapes(offset.shape, factor.shape)
    numbers = _empty(shape if size is None else size)
    require(shape != () and np.broadcast_shapes(shape, numbers.shape) == numbers.shape)
    require(not np.signbit(factor).any())
    with np.errstate(all="ignore"):
        _standard(name, generator, None, out=numbers)
        numbers *= factor
        numbers += offset
    return numbers


def _uniform(generator: Any, low: Any, high: Any, size: Any) -> Array:
    if type(low) in NUMBERS and type(high) in NUMBERS:
        return _scaled("uniform", generator, low, _number(high) - _number(low), size)
    low = _numbers(low)
    with Strictly():
        width = np.asarray(_numbers(high) - low)
    return _scaled("uniform", generator, low, width, size)


def _exponential(generator: Any, scale: Any, size: Any) -> Array:
    return _scaled("exponential", generator, -0.0, scale, size)


def _legacy_lognormal(generator: Any, mean: Any, sigma: Any, size: Any) -> Array:
    return _scaled("lognormal", generator, _number(mean), _number(sigma), size)


_normal = functools.partial(_scaled, "normal")


def _sample_like(*parameters: Any) -> tuple[Any, ...]:
    has_an_array = any(type(each) not in NUMBERS for each in parameters)
    return tuple((each,) if has_an_array else each for each in (0.3, 1.7)[: len(parameters)])


def uniform(method: Function, generator: Any, /, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
    _require_known(_uniform, method, generator, _sample_like(low, high))
    return _uniform(generator, low, high, size)


def normal(method: Function, generator: Any, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
    _require_known(_normal, method, generator, _sample_like(loc, scale))
    return _normal(generator, loc, scale, size)


def exponential(method: Function, generator: Any, /, scale: Any = 1.0, size: Any = None) -> Array:
    _require_known(_exponential, method, generator, _sample_like(scale))
    return _exponential(generator, scale, size)


def legacy_lognormal(
    method: Function, generator: Any, /, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None
) -> Array:
    _require_known(_legacy_lognormal, method, generator, (0.3, 1.7))
    return _legacy_lognormal(generator, mean, sigma, size)


def _exported(name: str, generator: Any, *arguments: Any) -> Array:
    *parameters, size = arguments
    numbers = _empty(size, np.int64 if name in COUNTS else np.float64)
    return _fill(generator, name, tuple(map(_number, parameters)), numbers)


EXPORTED = {name: functools.partial(_exported, name) for name in DISTRIBUTIONS}


def distribution(method: Function, generator: Any, /, *arguments: Any, **options: Any) -> Array:
    name = method.__name__
    defaults = DISTRIBUTIONS[name] | {"size": None}
    given = dict(zip(defaults, arguments, strict=False), **options)
    require(len(given) == len(arguments) + len(options) and given.keys() <= defaults.keys())
    *parameters, size = (defaults | given).values()
    require(all(abs(_number(each)) < 2**53 for each in parameters))
    require(name != "binomial" or type(parameters[0]) in INTEGERS)
    _require_known(EXPORTED[name], method, generator, VALID_PARAMETERS[len(parameters)])
    # It checks the parameters, even for no numbers.
    method(generator, *parameters, 0)
    return EXPORTED[name](generator, *parameters, size)


def _integers(generator: Any, first: int, end: int, size: Any, dtype: str) -> Array:
    bound = min(-np.iinfo(dtype).min, 2**53)  # they are passed as floats
    require(-bound <= first and end <= bound and 1 < end - first < 2**32)
    return _fill(generator, "integers", (first, end - first), _empty(size, dtype))


def integers(
    method: Function,
    generator: Any,
    /,
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = np.int64,
    endpoint: Any = False,
) -> Array:
    low, high = (0, low) if high is None else (low, high)
    require(type(endpoint) is bool and type(low) in INTEGERS and type(high) in INTEGERS)
    require(np.dtype(dtype) in (np.int32, np.int64))
    name = np.dtype(dtype).name
    _require_known(_integers, method, generator, (-(2**31), 852_516_352), name)
    return _integers(generator, int(low), int(high) + endpoint, size, name)


def legacy_integers(
    method: Function, generator: Any, /, low: Any, high: Any = None, size: Any = None, dtype: Any = int
) -> Array:
    return integers(method, generator, low, high, size, dtype)
