"""`einsum`, `matmul` of stacks, and products of a sparse matrix with a dense one."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from . import _native
from .parts import (
    Array,
    Function,
    enlarged,
    miniature,
    ranges,
    require,
    require_ignored_underflow,
    require_plain,
    run,
    run_in_place,
)

# A shorter side makes no matrix product that is worth rearranging the operands for.
SHORTEST_SIDE = 8
MOST_SPARE_BYTES = 64 << 20
FEWEST_VECTORS_IN_A_PART = 4
MOST_AXES_ON_A_DEVICE = 8


def _by_matmul(terms: list[str], operands: tuple[Array, ...], output: str, result: Array) -> bool:
    """Contracts two operands through the BLAS, and so through the planner."""
    if len(terms) != 2 or result.dtype.char not in "fdFD" or any(len(set(t)) < len(t) for t in terms):
        return False
    # `einsum` casts an operand a little at a time.
    if not _native.has_room_for(sum(each.size for each in operands) * result.itemsize + result.nbytes) or any(
        each.size * (result.itemsize - each.itemsize) > MOST_SPARE_BYTES for each in operands
    ):
        return False
    left, right = terms
    lengths = dict(zip(left + right, operands[0].shape + operands[1].shape, strict=True))
    batch = [each for each in output if each in left and each in right]
    rows = [each for each in output if each not in right]
    columns = [each for each in output if each not in left]
    inner = [each for each in left if each not in output]
    size = {"".join(group): prod(lengths[each] for each in group) for group in (rows, inner, columns, batch)}
    sides = [size["".join(group)] for group in (rows, inner, columns)]
    if set(inner) != set(right) - set(output) or min(sides) < (2 if _native.is_forced else SHORTEST_SIDE):
        return False

    def matrices(operand: Array, term: str, *groups: list[str]) -> Array:
        ordered = operand.transpose([term.index(each) for group in groups for each in group])
        shape = [size["".join(group)] for group in groups]
        return np.ascontiguousarray(ordered, result.dtype).reshape(shape)

    first = matrices(operands[0], left, batch, rows, inner)
    # The BLAS gives an exactly symmetric product only if it sees that a matrix meets its own transpose.
    one = operands[0].transpose([*map(left.index, batch + rows + inner)])
    other = operands[1].transpose([*map(right.index, batch + columns + inner)])
    is_a_gram_matrix = one.__array_interface__ == other.__array_interface__
    second = first.swapaxes(1, 2) if is_a_gram_matrix else matrices(operands[1], right, batch, inner, columns)
    # `einsum` warns of nothing.
    with np.errstate(all="ignore"):
        product = first @ second
        # Whether terms that overflow give infinity or NaN depends on how they are added.
        if not np.isfinite(product.sum()):
            return False
    target = result.transpose([output.index(each) for each in batch + rows + columns])
    target[...] = product.reshape(target.shape)
    return True


def _spelt_out(subscripts: str, operands: tuple[Array, ...]) -> tuple[list[str], str]:
    """The letters of each operand and of the result. Digits stand for the axes of an ellipsis."""
    inputs, arrow, output = subscripts.partition("->")
    if not arrow:
        output = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    terms = inputs.split(",")
    counts = [each.ndim - len(term) + 3 * ("..." in term) for term, each in zip(terms, operands, strict=True)]
    digits = "0123456789"[: max(counts)]
    spelt = [term.replace("...", digits[len(digits) - n :]) for term, n in zip(terms, counts, strict=True)]
    return spelt, output.replace("...", digits)


def _prepared(
    function: Function, subscripts: Any, operands: tuple[Array, ...]
) -> tuple[list[str], str, Array]:
    """The letters of the operands and of the result, and the result, which has yet to be filled."""
    require_plain(*operands)
    require(type(subscripts) is str)
    terms, output = _spelt_out(subscripts.replace(" ", ""), operands)
    lengths: dict[str, int] = {}
    for term, operand in zip(terms, operands, strict=True):
        for letter, length in zip(term, operand.shape, strict=True):
            require(lengths.setdefault(letter, length) == length)
    # With one operand and no sum, the result is a view.
    require(len(operands) > 1 or len(output) < len(lengths))
    return (
        terms,
        output,
        enlarged(function(subscripts, *map(miniature, operands)), [lengths[each] for each in output]),
    )


def _contract_on_a_device(subscripts: str, operands: tuple[Array, ...], result: Array) -> None:
    require(result.dtype.char in "fdFD" and all(each.dtype == result.dtype for each in operands))
    # Only the BLAS gives an exactly symmetric product of a matrix and its own transpose.
    require(len(operands) > 2 or len({each.__array_interface__["data"][0] for each in operands}) == 2)
    require(_native.offload("einsum", list(operands), result, 0, [], [], subscripts))


def matmul_on_a_device(function: Function, a: Array, b: Array, /) -> Array:
    require_plain(a, b)
    require_ignored_underflow()
    require(max(a.ndim, b.ndim) <= MOST_AXES_ON_A_DEVICE)
    shape = *np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]
    result = enlarged(function(miniature(a), miniature(b)), shape)
    _contract_on_a_device("...ij,...jk->...ik", (a, b), result)
    return result


def einsum_on_a_device(function: Function, subscripts: Any, /, *operands: Array) -> Any:
    _, output, result = _prepared(function, subscripts, operands)
    _contract_on_a_device(subscripts, operands, result)
    return result if output else result[()]


def einsum(function: Function, subscripts: Any, /, *operands: Array) -> Array:
    terms, output, result = _prepared(function, subscripts, operands)
    require(output)
    lengths = dict(zip(output, result.shape, strict=True))
    if _by_matmul(terms, operands, output, result):
        return result
    tasks = _native.split()[1]
    cut = max(output, key=lambda each: (min(lengths[each], tasks), result.strides[output.index(each)]))

    def part_of(array: Array, term: str, part: slice) -> Array:
        return array[tuple(part if each == cut else slice(None) for each in term)] if term else array

    def contract(part: slice) -> None:
        parts = (part_of(operand, term, part) for operand, term in zip(operands, terms, strict=True))
        function(subscripts, *parts, out=part_of(result, output, part))

    run(contract, ranges(lengths[cut]))
    return result


class _Sparse:
    """The arguments of SciPy's routines, which add the product to `y`."""

    def __init__(self, lines: int, arguments: tuple[Any, ...]) -> None:
        *self.widths, self.starts, self.indices, self.values, self.x, self.y = arguments
        arrays = arguments[len(self.widths) :]
        require_plain(*arrays)
        # SciPy would convert any other, for each part.
        require(all(each.ndim == 1 and each.flags.c_contiguous for each in arrays))
        require(self.starts.dtype == self.indices.dtype and self.values.dtype == self.x.dtype == self.y.dtype)
        require(self.starts.size == lines + 1 and not np.may_share_memory(self.x, self.y))
        self.width = int(self.widths[0]) if self.widths else 1

    def balanced_lines(self, count: int) -> list[slice]:
        """A few lines may hold most of the entries."""
        lines = self.starts.size - 1
        shares = np.arange(1, count) * int(self.starts[-1]) // count
        inner = self.starts.searchsorted(shares.astype(self.starts.dtype)).tolist()
        edges = sorted({0, lines, *(min(each, lines) for each in inner)})
        return list(map(slice, edges, edges[1:]))

    def dense_part(self, dense: Array, lines: slice) -> Array:
        return dense[lines.start * self.width : lines.stop * self.width]

    def multiply_on_a_device(self, operation: str, rows: int, columns: int) -> None:
        # The arrays may have room for more entries than the matrix has.
        entries = int(self.starts[-1])
        require(self.y.dtype.char in "fd" and 0 < entries <= min(self.indices.size, self.values.size))
        require(_native.has_room_for(self.y.nbytes))
        matrix = self.starts, self.indices[:entries], self.values[:entries]
        product = np.empty_like(self.y).reshape(rows, self.width)
        inputs = [*matrix, self.x.reshape(columns, self.width)]
        require(_native.offload(operation, inputs, product, 0, [rows], []))
        with np.errstate(all="ignore"):
            self.y += product.ravel()


def csr(function: Function, rows: int, columns: int, /, *arguments: Any) -> None:
    a = _Sparse(rows, arguments)

    def multiply(lines: slice) -> None:
        matrix = a.starts[lines.start : lines.stop + 1], a.indices, a.values
        function(lines.stop - lines.start, columns, *a.widths, *matrix, a.x, a.dense_part(a.y, lines))

    run_in_place([partial(multiply, lines) for lines in a.balanced_lines(_native.split()[0])])


def csr_on_a_device(_: Function, rows: int, columns: int, /, *arguments: Any) -> None:
    _Sparse(rows, arguments).multiply_on_a_device("csr_product", rows, columns)


def csc_on_a_device(_: Function, rows: int, columns: int, /, *arguments: Any) -> None:
    _Sparse(columns, arguments).multiply_on_a_device("csc_product", rows, columns)


def _csc_by_vectors(function: Function, rows: int, columns: int, a: _Sparse) -> None:
    x, y = a.x.reshape(columns, a.width), a.y.reshape(rows, a.width)

    def multiply(vectors: slice) -> None:
        product = y[:, vectors].copy()
        matrix = a.starts, a.indices, a.values
        function(rows, columns, product.shape[1], *matrix, x[:, vectors].ravel(), product.ravel())
        y[:, vectors] = product

    count = min(a.width // FEWEST_VECTORS_IN_A_PART, 4 * _native.split()[0])
    require(_native.has_room_for(x.nbytes + y.nbytes))
    run_in_place([partial(multiply, vectors) for vectors in ranges(a.width, count)])


def csc(function: Function, rows: int, columns: int, /, *arguments: Any) -> None:
    a = _Sparse(columns, arguments)
    if a.width >= 2 * FEWEST_VECTORS_IN_A_PART:
        _csc_by_vectors(function, rows, columns, a)
        return
    # Each part has a product of its own. Their number follows from the matrix, and so do the last bits.
    affordable = max(MOST_SPARE_BYTES, a.values.nbytes // 4) // a.y.nbytes
    count = 3 if _native.is_forced else min(16, int(a.starts[-1]) // (2 * rows), affordable)
    require(count > 1 and a.y.dtype.kind != "b")
    parts = a.balanced_lines(count)
    products = np.empty((len(parts), a.y.size), a.y.dtype)

    def multiply(number: int) -> None:
        lines = parts[number]
        matrix = a.starts[lines.start : lines.stop + 1], a.indices, a.values
        products[number] = a.y if number == 0 else 0
        function(
            rows, lines.stop - lines.start, *a.widths, *matrix, a.dense_part(a.x, lines), products[number]
        )

    run(multiply, range(len(parts)))
    with np.errstate(all="ignore"):
        a.y[...] = np.add.reduce(products, dtype=a.y.dtype)
