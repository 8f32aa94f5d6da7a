# The C++ half. Its functions take positional arguments.
from collections.abc import Callable
from types import EllipsisType
from typing import Any, Self, SupportsIndex, TypeAlias

from ._array import Array, Operand
from ._types import DType

_Index: TypeAlias = SupportsIndex | slice | EllipsisType | Operand | None
_Array: TypeAlias = Callable[..., Array]
_Arrays: TypeAlias = Callable[..., tuple[Array, ...]]

class Operators:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def _is_an_element(self) -> bool: ...
    def __getitem__(self, key: _Index | tuple[_Index, ...], /) -> Array: ...
    def __setitem__(self, key: _Index | tuple[_Index, ...], value: Operand, /) -> None: ...
    def __neg__(self) -> Array: ...
    def __pos__(self) -> Array: ...
    def __abs__(self) -> Array: ...
    def __invert__(self) -> Array: ...
    def __eq__(self, other: Operand, /) -> Array: ...  # type: ignore[override]
    def __ne__(self, other: Operand, /) -> Array: ...  # type: ignore[override]
    def __lt__(self, other: Operand, /) -> Array: ...
    def __le__(self, other: Operand, /) -> Array: ...
    def __gt__(self, other: Operand, /) -> Array: ...
    def __ge__(self, other: Operand, /) -> Array: ...
    def __add__(self, other: Operand, /) -> Array: ...
    def __radd__(self, other: Operand, /) -> Array: ...
    def __iadd__(self, other: Operand, /) -> Self: ...
    def __sub__(self, other: Operand, /) -> Array: ...
    def __rsub__(self, other: Operand, /) -> Array: ...
    def __isub__(self, other: Operand, /) -> Self: ...
    def __mul__(self, other: Operand, /) -> Array: ...
    def __rmul__(self, other: Operand, /) -> Array: ...
    def __imul__(self, other: Operand, /) -> Self: ...
    def __truediv__(self, other: Operand, /) -> Array: ...
    def __rtruediv__(self, other: Operand, /) -> Array: ...
    def __itruediv__(self, other: Operand, /) -> Self: ...
    def __floordiv__(self, other: Operand, /) -> Array: ...
    def __rfloordiv__(self, other: Operand, /) -> Array: ...
    def __ifloordiv__(self, other: Operand, /) -> Self: ...
    def __mod__(self, other: Operand, /) -> Array: ...
    def __rmod__(self, other: Operand, /) -> Array: ...
    def __imod__(self, other: Operand, /) -> Self: ...
    def __pow__(self, other: Operand, /) -> Array: ...
    def __rpow__(self, other: Operand, /) -> Array: ...
    def __ipow__(self, other: Operand, /) -> Self: ...
    def __matmul__(self, other: Operand, /) -> Array: ...
    def __rmatmul__(self, other: Operand, /) -> Array: ...
    def __imatmul__(self, other: Operand, /) -> Self: ...
    def __and__(self, other: Operand, /) -> Array: ...
    def __rand__(self, other: Operand, /) -> Array: ...
    def __iand__(self, other: Operand, /) -> Self: ...
    def __or__(self, other: Operand, /) -> Array: ...
    def __ror__(self, other: Operand, /) -> Array: ...
    def __ior__(self, other: Operand, /) -> Self: ...
    def __xor__(self, other: Operand, /) -> Array: ...
    def __rxor__(self, other: Operand, /) -> Array: ...
    def __ixor__(self, other: Operand, /) -> Self: ...
    def __lshift__(self, other: Operand, /) -> Array: ...
    def __rlshift__(self, other: Operand, /) -> Array: ...
    def __ilshift__(self, other: Operand, /) -> Self: ...
    def __rshift__(self, other: Operand, /) -> Array: ...
    def __rrshift__(self, other: Operand, /) -> Array: ...
    def __irshift__(self, other: Operand, /) -> Self: ...

version: str
result_type: Callable[[DType, DType], DType]
to_bytes: Callable[[Array], bytes]
to_string: Callable[[Array], str]
explain: Callable[[Array], str]
devices: Callable[[], str]
report: Callable[[], tuple[str, str]]
settings: Callable[[], tuple[tuple[str, str], ...]]
plugin_operations: Callable[[], tuple[str, ...]]
replace_placement: Callable[[str | None], str | None]
to_capsule: Callable[..., Any]
to_device_capsule: Callable[..., Any]
exchanging_devices: Callable[[], dict[tuple[int, int], str]]
csr: Callable[..., object]
generator: Callable[[int], object]
call: _Arrays
eigh: _Arrays
histogram: _Arrays
histogram_between: _Arrays
lstsq: _Arrays
meshgrid: _Arrays
nonzero: _Arrays
qr: _Arrays
slogdet: _Arrays
svd: _Arrays
topk: _Arrays
unique_all: _Arrays
all: _Array
any: _Array
arange: _Array
argmax: _Array
argmin: _Array
argsort: _Array
astype: _Array
async_eval: Callable[..., None]
bincount: _Array
broadcast_to: _Array
cdist: _Array
cholesky: _Array
clip: _Array
concat: _Array
configure: Callable[..., None]
copy: _Array
copy_to: Callable[..., None]
correlate: _Array
count_nonzero: _Array
cross: _Array
csr_product: _Array
cumulative_prod: _Array
cumulative_sum: _Array
decode_attention: _Array
det: _Array
diagonal: _Array
diff: _Array
eigvalsh: _Array
einsum: _Array
eval: Callable[..., None]
eye: _Array
fft: _Array
fftfreq: _Array
fftn: _Array
fftshift: _Array
fma: _Array
from_buffer: _Array
from_bytes: _Array
from_capsule: _Array
from_device_capsule: _Array
full: _Array
hfft: _Array
ifft: _Array
ifftn: _Array
ifftshift: _Array
ihfft: _Array
integers: _Array
interp: _Array
inv: _Array
irfft: _Array
irfftn: _Array
join_package: Callable[..., None]
linspace: _Array
load: _Array
logical_or: _Array
make_complex: _Array
matmul: _Array
matrix_norm: _Array
matrix_power: _Array
matrix_rank: _Array
max: _Array
mean: _Array
min: _Array
named_matrix_norm: _Array
normal: _Array
outer: _Array
pad: _Array
pad_by_mode: _Array
pdist: _Array
permute_dims: _Array
pinv: _Array
prod: _Array
quantile: _Array
repeat: _Array
reshape: _Array
rfft: _Array
rfftfreq: _Array
rfftn: _Array
roll: _Array
save: Callable[..., None]
scatter_add: _Array
searchsorted: _Array
softmax: _Array
solve: _Array
solve_triangular: _Array
sort: _Array
squeeze: _Array
stack: _Array
std: _Array
sum: _Array
svdvals: _Array
take: _Array
take_along_axis: _Array
take_at: _Array
take_at_masks: _Array
tensordot: _Array
tensordot_over: _Array
tile: _Array
tril: _Array
triu: _Array
uniform: _Array
update_at: Callable[..., None]
var: _Array
vecdot: _Array
vector_norm: _Array
where: _Array

def mark_report() -> None: ...
def table_since_the_mark() -> str: ...
