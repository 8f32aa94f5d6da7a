"""numpy.fft and scipy.fft. On the host, the native module shares out the lines of NumPy 2's."""

import _thread
import os
from operator import index
from typing import Any

import numpy as np

from . import _native
from .parts import (
    Array,
    Function,
    axis_in,
    enlarged,
    miniature,
    require,
    require_ignored_underflow,
    require_plain,
    run,
    slabs,
)

# By the numbers of shunt::fft::Norm.
NORMS = ("backward", "ortho", "forward")

# SciPy ends its threads around a fork, and a transform that is using them then fails.
_using_workers = _thread.RLock()
os.register_at_fork(
    # Python code must follow the wait, to end any watch that another thread has begun meanwhile.
    before=lambda: _using_workers.acquire(),
    after_in_parent=_using_workers.release,
    after_in_child=_using_workers.release,
)


def _offload(kind: str, a: Array, result: Array, norm: str, lengths: list[int], axes: list[int]) -> Array:
    require(_native.offload(f"{kind}fftn", [a], result, NORMS.index(norm), lengths, axes))
    return result


def _transform(function: Function, a: Array, given: list[Any], axes: list[Any], norm: Any, out: Any) -> Array:
    """`given` has a length or None for each axis."""
    require_plain(a)
    require_ignored_underflow()
    kind = function.__name__.partition("fft")[0]
    axes = [axis_in(each, a.ndim) for each in axes]
    require(len(set(axes)) == len(axes) == len(given) > 0)
    lengths = [a.shape[axis] if n is None else index(n) for n, axis in zip(given, axes, strict=True)]
    if kind == "ir" and given[-1] is None:
        lengths[-1] = 2 * (lengths[-1] - 1)
    require(min(lengths) > 0 and not (kind == "r" and a.dtype.kind == "c"))
    shape = list(a.shape)
    for axis, length in zip(axes, lengths, strict=True):
        shape[axis] = length // 2 + 1 if kind == "r" and axis == axes[-1] else length
    short = [min(each, 2) for each in lengths]
    on_several = function.__name__[-1] in "2n"
    answer = function(miniature(a), *((short, axes) if on_several else (short[0], axes[0])), norm)
    if out is not None:
        # NumPy puts the result for each axis there, so no later one may change the shape.
        require(_native.can_be_shared_out(out) and (out.dtype, list(out.shape)) == (answer.dtype, shape))
        require(kind == "ir" or all(a.shape[axis] == n for axis, n in zip(axes[:-1], lengths, strict=False)))
    values = a if a.dtype.char in "fdFD" else a.astype(float)
    result = _offload(kind, values, enlarged(answer, shape), norm or "backward", lengths, axes)
    if out is None:
        return result if answer.flags.owndata else result[...]
    out[...] = result
    return out  # type: ignore[no-any-return]


def _out_in(others: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """NumPy 1 has no such parameter."""
    given = [*others, *keywords.values()]
    require(not given or (len(given) == 1 and keywords.keys() <= {"out"} and np.__version__[0] != "1"))
    return given[0] if given else None


def on_one_axis(
    function: Function, a: Array, n: Any = None, axis: Any = -1, norm: Any = None, *out: Any, **named: Any
) -> Array:
    return _transform(function, a, [n], [axis], norm, _out_in(out, named))


def on_axes(
    function: Function, a: Array, s: Any = None, axes: Any = None, norm: Any = None, *out: Any, **named: Any
) -> Array:
    require_plain(a)
    require(all(each is None or type(each) in (list, tuple) for each in (s, axes)))
    # NumPy warns of these.
    require(s is None or (axes is not None and None not in s))
    axes = list(range(a.ndim) if axes is None else axes)
    return _transform(
        function, a, [None] * len(axes) if s is None else list(s), axes, norm, _out_in(out, named)
    )


def on_two(function: Function, a: Array, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Array:
    return on_axes(function, a, s, axes, norm)


def lines(function: Function, a: Array, is_real: Any, is_forward: Any, factor: Any, /) -> Array:
    """NumPy 1's transform along the last axis."""
    require_plain(a)
    parts = slabs(a, but=[a.ndim - 1])
    require(not (is_real and is_forward and a.dtype.kind == "c"))
    length = a.shape[-1] // 2 + 1 if is_real and is_forward else a.shape[-1]
    result = np.empty((*a.shape[:-1], length), float if is_real and not is_forward else complex)
    run(lambda slab: np.copyto(result[slab], function(a[slab], is_real, is_forward, factor)), parts)
    return result


def scipys(function: Function, a: Array, axes: Any, /, *others: Any) -> Array:
    """If SciPy asks for the result in place of the input, it only means that the input may be destroyed."""
    require_plain(a)
    *last, is_forward, divisions, out, _ = others
    kind = {"c2c": "" if is_forward else "i", "r2c": "r", "c2r": "ir"}[function.__name__]
    require((out is None or out is a) and bool(is_forward) != kind.startswith("i") and a.dtype.char in "fdFD")
    axes = [axis_in(each, a.ndim) for each in axes]
    shape = list(a.shape)
    lengths = [shape[each] for each in axes]
    if kind == "ir":
        require(a.dtype.kind == "c" and last[0] // 2 + 1 == lengths[-1] and last[0] > 0)
        shape[axes[-1]] = lengths[-1] = last[0]
    elif kind == "r":
        shape[axes[-1]] = lengths[-1] // 2 + 1
    result = np.empty(shape, a.dtype.char.lower() if kind == "ir" else a.dtype.char.upper())
    return _offload(kind, a, result, NORMS[divisions if is_forward else 2 - divisions], lengths, axes)


def with_workers(function: Function, /, *arguments: Any) -> Any:
    """SciPy has threads of its own, but uses them only if it is asked to."""
    require(len(arguments) == (7 if function.__name__ == "c2r" else 6) and arguments[-1] == 1)
    require_plain(arguments[0])
    # A single line would be cut up in another way, with other last bits.
    require(sum(length > 1 for length in arguments[0].shape) > 1)
    try:
        with _using_workers:
            return _native.with_own_threads(function, (*arguments[:-1], _native.split()[0]))
    except BaseException:
        _native.commit()
        raise
