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


def _fill(generator: Generator, function: str, parameters: tuple[float, float], numbers: Array) -> None:
    source = generator.bit_generator
    is_even = "uniform" in function
    require(_native.draw(LIBRARY, function, parameters, is_even, numbers, source.capsule, source.lock))


@functools.cache
def _is_numpys_way(method: Function, function: str, dtype: str) -> bool:
    """A version of NumPy may draw in another way, so each method is first tried on a sample."""
    own, numpys = Generator(PCG64(1)), Generator(PCG64(1))
    numbers = np.empty(5001, dtype)
    if "standard" in function:
        expected = method(numpys, numbers.size, dtype)
    else:
        expected = method(numpys, 0.3, 2.0 if "uniform" in function else 1.7, numbers.size)
    _fill(own, function, (0.3, 1.7), numbers)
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


def _fill_legacy(
    method: Function, state: Any, given: tuple[float, ...], scale: tuple[float, float], numbers: Array
) -> None:
    source, is_normal = state._bit_generator, "normal" in method.__name__
    # Normal numbers come in pairs, of which `state` may hold half. Only NumPy can take or leave that.
    begin = int(is_normal and state.get_state(legacy=False)["has_gauss"])
    end = numbers.size - (is_normal and (numbers.size - begin) % 2)
    if begin:
        numbers[0] = method(state, *given)
    _native.draw_from_twister(scale, is_normal, numbers[begin:end], source.capsule, source.lock)
    if end < numbers.size:
        numbers[end] = method(state, *given)


@functools.cache
def _is_numpys_legacy_way(method: Function, is_standard: bool) -> bool:
    own, numpys = RandomState(1), RandomState(1)
    given = () if is_standard else (0.25, 1.95 if method.__name__ == "uniform" else 1.7)
    numbers = np.empty(5001)
    _fill_legacy(method, own, given, (-0.0, 1) if is_standard else (0.25, 1.7), numbers)
    expected = method(numpys, *given, numbers.size)
    return numbers.tobytes() == expected.tobytes() and method(own, *given) == method(numpys, *given)


def _draw_legacy(
    method: Function, state: Any, size: Any, given: tuple[float, ...], scale: tuple[float, float]
) -> Array:
    require(type(state) is RandomState and type(state._bit_generator) is MT19937)
    require(all(map(math.isfinite, scale)) and scale[1] > 0 and _is_numpys_legacy_way(method, not given))
    numbers = _empty(size)
    require(numbers.size > 0)
    _fill_legacy(method, state, given, scale, numbers.reshape(-1))
    return numbers


def legacy_standard(method: Function, state: Any, /, size: Any = None) -> Array:
    return _draw_legacy(method, state, size, (), (-0.0, 1))  # adding -0 changes no number


def legacy_uniform(
    method: Function, state: Any, /, low: Any = 0.0, high: Any = 1.0, size: Any = None
) -> Array:
    return _draw_legacy(method, state, size, (low, high), (_number(low), _number(high) - _number(low)))


def legacy_normal(
    method: Function, state: Any, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None
) -> Array:
    return _draw_legacy(method, state, size, (loc, scale), (_number(loc), _number(scale)))
