"""Large draws from `default_rng` and from `RandomState`, with the same bits and the same final state."""

import functools
import math
import os
from typing import Any

import numpy as np
from numpy.random import MT19937, PCG64, Generator, RandomState, _generator

from . import _native
from .parts import Array, Function, require

LIBRARY = os.fsencode(_generator.__file__)
UNSCALED = -0.0, 1.0  # adding -0 changes no number


def _fill(generator: Generator, function: str, parameters: tuple[float, float], numbers: Array) -> None:
    source = generator.bit_generator
    is_even = "uniform" in function
    require(_native.draw(LIBRARY, function, parameters, is_even, numbers, source.capsule, source.lock))


@functools.cache
def _is_numpys_way(method: Function, function: str, dtype: str) -> bool:
    """A version of NumPy may draw in another way, so each method is first tried on a sample."""
    own, numpys = Generator(PCG64(1)), Generator(PCG64(1))
    numbers = np.empty(5001, dtype)
    parameters = 0.3, 1.7
    if function == "integers":
        parameters = -(2**31), 3 * 10**9
        expected = method(numpys, parameters[0], sum(parameters), numbers.size, dtype)
    elif "standard" in function:
        expected = method(numpys, numbers.size, dtype)
    else:
        expected = method(numpys, 0.3, 2.0 if "uniform" in function else 1.7, numbers.size)
    _fill(own, function, parameters, numbers)
    return numbers.tobytes() == expected.tobytes() and own.bit_generator.state == numpys.bit_generator.state


def _draw(method: Function, generator: Any, function: str, numbers: Array, *parameters: float) -> Array:
    require(type(generator) is Generator and type(generator.bit_generator) is PCG64)
    require(all(map(math.isfinite, parameters)) and _is_numpys_way(method, function, numbers.dtype.name))
    first, second = parameters or (0, 0)
    _fill(generator, function, (first, second), numbers)
    return numbers


def _empty(size: Any, dtype: Any = np.float64) -> Array:
    require(isinstance(size, (int, np.integer, tuple, list)))
    return np.empty(size, dtype)


def _number(value: Any) -> float:
    require(type(value) in (int, float, np.float64))
    return float(value)


def standard(
    method: Function, generator: Any, /, size: Any = None, dtype: Any = np.float64, out: Any = None
) -> Array:
    require(out is None or (size is None and _native.is_plain(out) and out.dtype == dtype))
    require(np.dtype(dtype).char in "fd")
    numbers = _empty(size, dtype) if out is None else out
    require(_native.is_plain(numbers))
    function = "random_standard_uniform" if method.__name__ == "random" else "random_standard_normal"
    return _draw(method, generator, function + ("_f" if numbers.dtype.char == "f" else ""), numbers)


def uniform(method: Function, generator: Any, /, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
    width = _number(high) - _number(low)
    require(width > 0)
    return _draw(method, generator, "random_uniform", _empty(size), float(low), width)


def normal(method: Function, generator: Any, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
    require(_number(scale) > 0)
    return _draw(method, generator, "random_normal", _empty(size), _number(loc), float(scale))


def lognormal(
    method: Function, generator: Any, /, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None
) -> Array:
    require(_number(sigma) > 0)
    return _draw(method, generator, "random_lognormal", _empty(size), _number(mean), float(sigma))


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
    require(type(endpoint) is bool and all(type(each) in (int, np.int32, np.int64) for each in (low, high)))
    require(np.dtype(dtype) in (np.int32, np.int64))
    first, end = int(low), int(high) + endpoint
    bound = min(-np.iinfo(dtype).min, 2**53)  # they are passed as floats
    require(-bound <= first and end <= bound and 1 < end - first < 2**32)
    return _draw(method, generator, "integers", _empty(size, dtype), first, end - first)


def _fill_legacy(state: Any, is_normal: bool, scale: tuple[float, float], numbers: Array) -> Array:
    source = state._bit_generator
    require(_native.draw_from_twister(scale, is_normal, numbers, state, source.capsule, source.lock))
    return numbers


@functools.cache
def _is_numpys_legacy_way(method: Function, is_normal: bool) -> bool:
    own, numpys = RandomState(1), RandomState(1)
    given = {"uniform": (0.25, 0.25 + 1.75), "normal": (0.25, 1.75)}.get(method.__name__, ())
    return all(
        _fill_legacy(own, is_normal, (0.25, 1.75) if given else UNSCALED, np.empty(size)).tobytes()
        == method(numpys, *given, size).tobytes()
        for size in (5001, 3)
    )


def _draw_legacy(
    method: Function, state: Any, size: Any, is_normal: bool, scale: tuple[float, float]
) -> Array:
    require(type(state) is RandomState and type(state._bit_generator) is MT19937)
    require(all(map(math.isfinite, scale)) and scale[1] > 0 and _is_numpys_legacy_way(method, is_normal))
    return _fill_legacy(state, is_normal, scale, _empty(size))


def legacy_random(method: Function, state: Any, /, size: Any = None) -> Array:
    return _draw_legacy(method, state, size, False, UNSCALED)


def legacy_standard_normal(method: Function, state: Any, /, size: Any = None) -> Array:
    return _draw_legacy(method, state, size, True, UNSCALED)


def legacy_uniform(
    method: Function, state: Any, /, low: Any = 0.0, high: Any = 1.0, size: Any = None
) -> Array:
    return _draw_legacy(method, state, size, False, (_number(low), _number(high) - _number(low)))


def legacy_normal(
    method: Function, state: Any, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None
) -> Array:
    return _draw_legacy(method, state, size, True, (_number(loc), _number(scale)))
