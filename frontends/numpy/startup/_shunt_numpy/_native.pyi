from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_Array = np.ndarray[Any, Any]
_Way = Callable[..., Any]

is_forced: bool

def is_enabled(layer: str, /) -> bool: ...
def has_runtime() -> bool: ...

# Each of these is false if the object is of no kind that can be hooked.
def hook_function(
    function: object,
    name: str,
    way: str,
    measure: str,
    least: int,
    guess: float,
    on_a_device: _Way | None,
    on_threads: _Way | None,
    /,
) -> bool: ...
def hook_ufunc(ufunc: object, guard: Callable[[], bool] | None, /) -> bool: ...
def hook_gufunc(gufunc: object, name: str, kind: str, /) -> bool: ...
def hook_arrays() -> bool:
    """Their memory and their indexing."""

def hook_statements(
    core: object,
    warnings: object,
    opcodes: dict[str, int],
    jumps: Sequence[int],
    standard_library: str,
    users_packages: list[str],
    squares_for_a_real_two: bool,
    fuses_complex_products: bool,
    reduces_in_c: bool,
    protects_pages: bool,
    /,
) -> bool:
    """From the next large ufunc on, the user's statements may be recorded. False if they never will be."""

def is_plain(array: object, /) -> bool:
    """An ndarray itself, aligned, of numbers or bools in the machine's byte order."""

def can_be_shared_out(array: object, /) -> bool:
    """It is also writeable, and each element has a place of its own."""

# The rest is for a hook's way on a device.
def offload(
    operation: str,
    inputs: list[_Array],
    output: _Array,
    mode: int,
    lengths: list[int],
    axes: list[int],
    subscripts: str = "",
    /,
) -> bool:
    """False if the host is to do it. The output has no gaps, and may then hold anything."""

# And this for its way on threads.
def split() -> tuple[int, int]:
    """How many threads and tasks the call has."""

def has_room_for(size: int, /) -> bool:
    """Whether the job has twice as many bytes free."""

def outermost_name() -> str: ...
def commit() -> None:
    """The exception that is being raised is the call's, and the original is not to run."""

def run_tasks(tasks: list[Callable[[], object]], /) -> None: ...
def with_own_threads(function: _Way, arguments: tuple[Any, ...], /) -> Any:
    """Threads that the function makes take none of the program's signals."""

def distribute(
    values: _Array, splitters: _Array, output: _Array, origins: _Array | None, scratch: _Array, /
) -> tuple[list[int], bool] | None:
    """Moves the values into buckets, keeping their order. Gives their ends, and whether a value is -0."""

def count_in_bins(
    values: _Array, weights: _Array | None, edges: _Array | None, tables: _Array, block: int, /
) -> bool | None:
    """Fills a row of `tables` for each block of values. Without edges, a value is its bin's number."""

def running_sum(values: _Array, sums: _Array, /) -> bool | None: ...
def draw(
    library: bytes,
    function: str,
    parameters: tuple[float, float],
    is_even: bool,
    output: _Array,
    capsule: object,
    lock: object,
    /,
) -> bool:
    """Locks a PCG64, draws and advances it, with no signal handler in between. False if it has not drawn."""

def draw_from_twister(
    distribution: str,
    scale: tuple[float, float],
    output: _Array,
    state: object,
    capsule: object,
    lock: object,
    /,
) -> bool:
    """The same for a `RandomState` with an MT19937. The output is a new array of the distribution's type."""
