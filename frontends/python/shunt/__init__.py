"""Arrays of the array API standard, whose work is fused and placed on the machine's devices."""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _errors, _native, _types
from . import fft as fft
from . import linalg as linalg
from . import random as random
from . import sparse as sparse
from ._array import API_VERSIONS as _API_VERSIONS
from ._array import Array as Array
from ._creation import *  # noqa: F403
from ._creation import asarray as asarray
from ._elementwise import *  # noqa: F403
from ._errors import Error as Error
from ._manipulation import *  # noqa: F403
from ._products import *  # noqa: F403
from ._runtime import *  # noqa: F403
from ._searching import *  # noqa: F403
from ._statistics import *  # noqa: F403
from ._types import DType as DType
from ._types import __array_namespace_info__ as __array_namespace_info__
from ._types import bfloat16 as bfloat16
from ._types import bool as bool
from ._types import can_cast as can_cast
from ._types import complex64 as complex64
from ._types import complex128 as complex128
from ._types import finfo as finfo
from ._types import float16 as float16
from ._types import float32 as float32
from ._types import float64 as float64
from ._types import iinfo as iinfo
from ._types import int8 as int8
from ._types import int16 as int16
from ._types import int32 as int32
from ._types import int64 as int64
from ._types import isdtype as isdtype
from ._types import result_type as result_type
from ._types import uint8 as uint8
from ._types import uint16 as uint16
from ._types import uint32 as uint32
from ._types import uint64 as uint64

__version__ = _native.version
__array_api_version__ = _API_VERSIONS[-1]
newaxis = None

_native.join_package(Array, asarray, _types.ALL, _errors.BY_KIND)


def load_ipython_extension(shell: object) -> None:
    """`%load_ext shunt` speeds up the NumPy and SciPy of a running notebook."""
    from . import _notebook

    _notebook.load(shell)
