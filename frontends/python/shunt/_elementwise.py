"""Functions of each element. Chains of them become one kernel."""

from __future__ import annotations

from collections.abc import Callable

from . import _native
from ._array import Array, Operand

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "angle",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "fma",
    "fmod",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "lgamma",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "make_complex",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "rsqrt",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "tgamma",
    "trunc",
    "where",
]


def _unary(name: str, text: str) -> Callable[[Operand], Array]:
    native = getattr(_native, name)

    def function(x: Operand, /) -> Array:
        return native(x)  # type: ignore[no-any-return]

    function.__name__ = function.__qualname__ = name
    function.__doc__ = text
    return function


def _binary(name: str, text: str) -> Callable[[Operand, Operand], Array]:
    native = getattr(_native, name)

    def function(x1: Operand, x2: Operand, /) -> Array:
        return native(x1, x2)  # type: ignore[no-any-return]

    function.__name__ = function.__qualname__ = name
    function.__doc__ = text
    return function


abs = _unary("abs", "The size of each element.")
acos = _unary("acos", "The inverse cosine.")
acosh = _unary("acosh", "The inverse hyperbolic cosine.")
angle = _unary("angle", "The angle of each complex number.")
asin = _unary("asin", "The inverse sine.")
asinh = _unary("asinh", "The inverse hyperbolic sine.")
atan = _unary("atan", "The inverse tangent.")
atanh = _unary("atanh", "The inverse hyperbolic tangent.")
bitwise_invert = _unary("bitwise_invert", "`~x`")
ceil = _unary("ceil", "Rounded up.")
conj = _unary("conj", "The complex conjugate.")
cos = _unary("cos", "The cosine.")
cosh = _unary("cosh", "The hyperbolic cosine.")
erf = _unary("erf", "The error function.")
erfc = _unary("erfc", "1 - erf(x), also where that is tiny.")
exp = _unary("exp", "e to the power x.")
expm1 = _unary("expm1", "exp(x) - 1, also where x is tiny.")
floor = _unary("floor", "Rounded down.")
imag = _unary("imag", "The imaginary part.")
isfinite = _unary("isfinite", "Whether it is neither infinite nor NaN.")
isinf = _unary("isinf", "Whether it is infinite.")
isnan = _unary("isnan", "Whether it is NaN.")
lgamma = _unary("lgamma", "The logarithm of the size of the gamma function.")
log = _unary("log", "The natural logarithm.")
log10 = _unary("log10", "The logarithm to base 10.")
log1p = _unary("log1p", "log(1 + x), also where x is tiny.")
log2 = _unary("log2", "The logarithm to base 2.")
logical_not = _unary("logical_not", "Whether it is 0 or false.")
negative = _unary("negative", "`-x`")
positive = _unary("positive", "`+x`")
real = _unary("real", "The real part.")
reciprocal = _unary("reciprocal", "`1 / x`")
round = _unary("round", "The nearest whole number. Ties go to the even one.")
rsqrt = _unary("rsqrt", "1 / sqrt(x).")
sign = _unary("sign", "x / abs(x), or 0.")
signbit = _unary("signbit", "Whether the sign bit is set, as it is in -0.")
sin = _unary("sin", "The sine.")
sinh = _unary("sinh", "The hyperbolic sine.")
sqrt = _unary("sqrt", "The square root.")
square = _unary("square", "`x * x`")
tan = _unary("tan", "The tangent.")
tanh = _unary("tanh", "The hyperbolic tangent.")
tgamma = _unary("tgamma", "The gamma function.")
trunc = _unary("trunc", "Rounded towards 0.")

add = _binary("add", "`x1 + x2`")
atan2 = _binary("atan2", "The angle of the point (x2, x1).")
bitwise_and = _binary("bitwise_and", "`x1 & x2`")
bitwise_left_shift = _binary("bitwise_left_shift", "`x1 << x2`")
bitwise_or = _binary("bitwise_or", "`x1 | x2`")
bitwise_right_shift = _binary("bitwise_right_shift", "`x1 >> x2`")
bitwise_xor = _binary("bitwise_xor", "`x1 ^ x2`")
copysign = _binary("copysign", "x1 with the sign of x2.")
divide = _binary("divide", "`x1 / x2`")
equal = _binary("equal", "`x1 == x2`")
floor_divide = _binary("floor_divide", "`x1 // x2`")
fmod = _binary("fmod", "The remainder with the sign of x1, as in C.")
greater = _binary("greater", "`x1 > x2`")
greater_equal = _binary("greater_equal", "`x1 >= x2`")
hypot = _binary("hypot", "The distance of the point (x1, x2) from the origin.")
less = _binary("less", "`x1 < x2`")
less_equal = _binary("less_equal", "`x1 <= x2`")
logaddexp = _binary("logaddexp", "log(exp(x1) + exp(x2)), without overflow.")
logical_and = _binary("logical_and", "Whether both are true.")
logical_or = _binary("logical_or", "Whether either is true.")
logical_xor = _binary("logical_xor", "Whether just one is true.")
make_complex = _binary("make_complex", "x1 + i x2.")
maximum = _binary("maximum", "The greater, or NaN if either is.")
minimum = _binary("minimum", "The lesser, or NaN if either is.")
multiply = _binary("multiply", "`x1 * x2`")
nextafter = _binary("nextafter", "The neighbour of x1 in the direction of x2.")
not_equal = _binary("not_equal", "`x1 != x2`")
pow = _binary("pow", "`x1 ** x2`")
remainder = _binary("remainder", "`x1 % x2`")
subtract = _binary("subtract", "`x1 - x2`")


def clip(x: Array, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Each element, or the bound that it has passed."""
    clipped = _native.clip(x, min, max)
    return _native.astype(clipped, x.dtype) if clipped.dtype.kind == x.dtype.kind == "f" else clipped


def fma(x1: Operand, x2: Operand, x3: Operand, /) -> Array:
    """x1 * x2 + x3, with one rounding."""
    return _native.fma(x1, x2, x3)


def where(condition: Array, x1: Operand, x2: Operand, /) -> Array:
    """x1 where the condition is true, and x2 elsewhere."""
    return _native.where(condition, x1, x2)
