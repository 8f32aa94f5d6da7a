"""The array. Its operators, and indexing by slices, are in C++."""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, Protocol, TypeAlias

from . import _indexing, _native, _types
from ._errors import choice

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")
HOST = (1, 0)  # as DLPack names it

# The ufuncs behind NumPy's operators, and their names here.
_OPERATORS = {
    name: name
    for name in (
        *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "matmul"),
        *("bitwise_and", "bitwise_or", "bitwise_xor"),
        *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    )
} | {"power": "pow", "left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift"}


class _Foreign(Protocol):
    def __dlpack_device__(self) -> Any: ...


Operand: TypeAlias = "Array | complex | Sequence[Any] | _Foreign"
Shape: TypeAlias = "int | Sequence[int]"
Axes: TypeAlias = "int | Sequence[int] | None"


class Array(_native.Operators):
    """An array with up to 8 axes. Its work runs when it is read or evaluated, on whichever device is soonest.

    As in NumPy, a slice, a transpose or a reshape is a view, and a write to either shows in both.
    """

    __slots__ = ()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def device(self) -> str:
        return _types.DEVICE

    @property
    def T(self) -> Array:
        """With its axes in reverse order."""
        return _native.permute_dims(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Array:
        """With its last two axes swapped."""
        if self.ndim < 2:
            raise ValueError(f"matrix_transpose: needs at least 2 axes, but the shape is {self.shape}")
        return _native.permute_dims(self, (*range(self.ndim - 2), -1, -2))

    def to_device(self, device: str, /, *, stream: None = None) -> Array:
        _types.check_device(device)
        choice("to_device: the stream", stream, (None,))
        return self

    def tolist(self) -> Any:
        """Nested lists of Python's numbers, or with no axes one number."""
        x = self._in_a_common_type()
        data = _native.to_bytes(x)
        items: list[Any] = list(
            struct.unpack(f"{len(data) // struct.calcsize(x.dtype.format)}{x.dtype.format}", data)
        )
        if x.dtype.kind == "c":
            items = list(map(complex, items[::2], items[1::2]))
        shape = x.shape
        for axis in reversed(range(len(shape))):
            items = [
                items[at * shape[axis] : (at + 1) * shape[axis]] for at in range(math.prod(shape[:axis]))
            ]
        return items[0]

    def item(self) -> Any:
        """The only element."""
        if self.size != 1:
            raise ValueError(f"an array of the shape {self.shape} is not one number")
        found = self.tolist()
        for _ in self.shape:
            found = found[0]
        return found

    def copy_to(self, out: Any, /) -> None:
        """Writes it into a buffer of its shape and type, such as a NumPy array, with any strides."""
        _native.copy_to(self, out)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError(
                f"an index must be one integer, but this is {self.dtype.name} of the shape {self.shape}"
            )
        return int(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __str__(self) -> str:
        return _native.to_string(self)

    def __repr__(self) -> str:
        text = str(self).replace("\n ", "\n" + " " * len("Array(["))
        return f"Array({text}, dtype={self.dtype.name})"

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def __copy__(self) -> Array:
        return _native.copy(self)

    def __deepcopy__(self, memo: object) -> Array:
        return _native.copy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (_native.to_bytes(self), self.dtype, self.shape)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        choice("the version of the array API", api_version, (None, *API_VERSIONS))
        return sys.modules["shunt"]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """NumPy gets a copy, or with `copy=False` shunt's own memory, which it may only read."""
        import numpy

        x = self._in_a_common_type()
        if copy is False:
            return numpy.asarray(numpy.from_dlpack(x, copy=False), dtype, copy=False)
        found = numpy.from_dlpack(x)
        # An older NumPy takes all foreign memory to be read-only.
        return found.astype(found.dtype if dtype is None else dtype, copy=not found.flags.writeable)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """`ndarray + x` is recorded. Any other ufunc of NumPy's, such as `ndarray += x`, gets a copy."""
        if method == "__call__" and not options and ufunc.__name__ in _OPERATORS and inputs[0] is not self:
            return getattr(_native, _OPERATORS[ufunc.__name__])(*inputs)
        written = (*options.get("out", ()), *inputs[: method == "at"])
        if any(isinstance(each, Array) for each in written):
            return NotImplemented

        def read(given: Any) -> Any:
            return given.__array__() if isinstance(given, Array) else given

        return getattr(ufunc, method)(
            *map(read, inputs), **{key: read(each) for key, each in options.items()}
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return HOST

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A copy, on the host unless `dl_device` says otherwise.

        With `copy=False` it is shunt's own memory on the host, marked as read-only. All work on it has ended.
        """
        is_versioned = max_version is not None and max_version[0] >= 1
        if dl_device is not None and tuple(dl_device) != HOST:
            device = _native.exchanging_devices().get((dl_device[0], dl_device[1]))
            if device is None:
                raise BufferError(f"shunt cannot use the device that DLPack calls {dl_device}")
            if copy is False:
                raise BufferError(f"shunt gives only copies of its memory on {device}")
            return _native.to_device_capsule(self, is_versioned, dl_device, device)
        if stream is not None:
            raise BufferError(f"the host has no streams, but got {stream}")
        if copy is False and not is_versioned:
            raise BufferError("shunt shares its memory only as read-only, which needs DLPack 1.0")
        return _native.to_capsule(self, is_versioned, copy is False)

    def _in_a_common_type(self) -> Array:
        if self.dtype is not _types.bfloat16:
            return self
        _native.eval([self])  # or only the wider one would have been read, and keep its value
        return _native.astype(self, _types.float32)

    def _take(self, key: object) -> Array:
        return _indexing.take(self, key)

    def _put(self, key: object, value: Operand) -> None:
        _indexing.put(self, key, value)


def _unpickled(data: bytes, dtype: _types.DType, shape: Sequence[int]) -> Array:
    return _native.from_bytes(data, dtype, shape)
