// The functions in C that are known to leave arrays alone, or to touch only their arguments. Any other is a
// barrier.
#pragma once

#include "frontends/numpy/statements/functions/recorded_functions.hpp"

namespace shunt::numpy {

enum class Effect : uint8_t {
  unknown,
  none,      ///< it does not look into its arguments
  looks_up,  ///< an attribute of its first, as the instruction for that does
  views,     ///< its first, and reads the others
  iterates,  ///< over each
  merges,    ///< dicts; it reads anything else
  formats,   ///< it reads, and its first argument may name their attributes
  reads,     ///< any array that it can reach through them
  writes,    ///< the same, but for the leading ones that are its inputs
  waits,     ///< it reads, and the program could tell from it that earlier statements have not run
  sets_errstate,
  forwards,        ///< it passes them on to Python code, and gives back what that gives
  unwraps,         ///< the same, but a hook of shunt's is in the way
  calls_a_method,  ///< of its first, which its second names
  reduces,         ///< it writes from NumPy 2.6 on, which has a short cut in C. Before that it forwards
  ends_the_watch,
};

struct FunctionRow {
  std::string_view owners;  ///< modules or types
  std::string_view names;
  Effect effect;
  int inputs = 0;
  Recorder recorder = nullptr;
};

/// For `np.sum(a, axis, keepdims=...)` and its like.
template <const char* const& Ufunc>
Object record_reduction(PyObject* function, const Arguments& arguments) {
  const auto given = arguments.bind({"a", "axis", "keepdims"});
  if (!given || given->front() == nullptr || arguments.positional().size() > 2) return nullptr;
  const auto [array, axis, keeps_axes] = *given;
  Arguments whole;
  for (PyObject* value : {numpys(Ufunc), array, axis != nullptr ? axis : Py_None, Py_None, Py_None,
                          keeps_axes != nullptr ? keeps_axes : Py_False})
    if (!whole.add(value)) return nullptr;
  return record_reduce(function, whole);
}

inline constexpr const char* by_add = "add";
inline constexpr const char* by_maximum = "maximum";
inline constexpr const char* by_minimum = "minimum";
inline constexpr const char* by_and = "logical_and";
inline constexpr const char* by_or = "logical_or";

// The first row that has a function counts. A type that is called has the owner "class".
inline constexpr FunctionRow function_rows[]{
    {"numpy", "empty empty_like", Effect::writes, 1, record_empty},
    {"numpy", "zeros", Effect::reads, 0, record_zeros},
    {"numpy", "array", Effect::reads, 0, record_array},
    {"numpy", "asarray asanyarray", Effect::reads, 0, record_asarray},
    {"numpy", "ascontiguousarray", Effect::reads, 0, record_ascontiguousarray},
    {"numpy", "fill_diagonal", Effect::forwards, 0, record_fill_diagonal},
    {"class", "numpy.broadcast", Effect::unknown, 0, make_broadcast},
    {"numpy", "copyto", Effect::writes, 0, record_copyto},
    {"numpy", "where", Effect::reads, 0, record_where_call},
    {"numpy", "concatenate", Effect::writes, 1, record_concatenate},
    {"numpy", "roll", Effect::writes, 1, record_roll},
    {"numpy numpy.ndarray", "dot", Effect::writes, 2, record_product},
    {"numpy.ndarray", "copy", Effect::reads, 0, record_copy},
    {"numpy.ndarray", "astype", Effect::reads, 0, record_astype},
    {"numpy.ndarray", "reshape", Effect::reads, 0, record_reshape},
    {"numpy.ndarray", "ravel", Effect::reads, 0, record_ravel},
    {"numpy.ndarray", "flatten", Effect::reads, 0, record_flatten},
    {"numpy.ndarray", "repeat", Effect::reads, 0, record_repeat},
    {"numpy.ndarray", "take", Effect::writes, 1, record_take_call},
    {"numpy.ndarray", "conj conjugate", Effect::writes, 1, record_conjugate},
    {"numpy.ndarray", "round", Effect::writes, 1, record_round},
    {"numpy.ndarray", "fill", Effect::writes, 0, record_fill},
    {"numpy.ufunc", "reduce", Effect::writes, 2, record_reduce},
    {"numpy", "sum", Effect::reduces, 1, record_reduction<by_add>},
    {"numpy", "amax max", Effect::reduces, 1, record_reduction<by_maximum>},
    {"numpy", "amin min", Effect::reduces, 1, record_reduction<by_minimum>},
    {"numpy", "all", Effect::reduces, 1, record_reduction<by_and>},
    {"numpy", "any", Effect::reduces, 1, record_reduction<by_or>},
    {"numpy", "minmax prod", Effect::reduces, 1},
    {"numpy.ufunc", "outer", Effect::writes, 3, record_outer},
    {"scipy.sparse._sparsetools", "csr_matvec", Effect::writes, 6, record_csr_product},
    {"builtins", "abs", Effect::writes, 0, record_abs},
    {"builtins", "sum", Effect::reads, 0, record_sum_of_a_list},
    {"numpy", "bincount", Effect::reads, 0, compute_bincount},
    {"numpy", "c_einsum", Effect::writes, Arguments::most_arguments, compute_einsum},
    {"numpy", "sort", Effect::reads, 0, compute_sort},
    {"numpy.ndarray", "argmax", Effect::writes, 1, compute_argmax},
    {"numpy.ndarray", "argmin", Effect::writes, 1, compute_argmin},
    {"numpy.ndarray", "argsort", Effect::reads, 0, compute_argsort},
    {"numpy.ndarray", "cumsum", Effect::writes, 1, compute_cumsum},
    {"numpy.ufunc", "at", Effect::writes, 0, compute_add_at},
    {"scipy.fft.*", "c2c c2r r2c", Effect::writes, 1, compute_scipy_transform},

    {"numpy", "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn tensordot",
     Effect::unwraps},
    {"numpy.ndarray", "all any clip max mean min prod std sum var", Effect::forwards},
    {"numpy.ndarray", "diagonal squeeze swapaxes transpose view", Effect::views},
    {"numpy", "_wrapfunc", Effect::calls_a_method},
    {"numpy", "may_share_memory shares_memory", Effect::none},
    {"numpy", "can_cast result_type", Effect::iterates},
    {"numpy", "_get_extobj_dict _make_extobj geterrobj seterrobj", Effect::sets_errstate},
    {"numpy", "corrcoef count_nonzero cov histogram inner interp vdot", Effect::reads},
    {"numpy.linalg", "cholesky det eigvalsh inv slogdet solve svd", Effect::reads},
    {"numpy.ndarray", "item nonzero searchsorted tobytes tolist", Effect::reads},
    {"numpy.ndarray", "trace", Effect::writes, 1},
    {"numpy.ufunc", "accumulate", Effect::writes, 2},
    // While it is traced, Python 3.11 holds one more reference to the array, and NumPy counts them.
    {"numpy.ndarray", "resize", Effect::ends_the_watch},
    // These hand out an address, or keep one.
    {"numpy", "from_dlpack frombuffer nested_iters", Effect::unknown},
    {"scipy.special*", "seterr __enter__ __exit__", Effect::unknown},
    {"numpy numpy.* scipy.* _operator slot", "*", Effect::writes},
    {"numpy class",
     "numpy.dtype numpy._core._multiarray_umath._array_converter numpy.float* numpy.int* "
     "numpy.uint* "
     "numpy.complex* numpy.bool*",
     Effect::reads},

    {"builtins", "callable globals id isinstance issubclass iter len locals vars", Effect::none},
    // NumPy may write the result into a temporary.
    {"builtins", "pow", Effect::writes},
    {"builtins", "getattr hasattr", Effect::looks_up},
    {"builtins", "next", Effect::iterates},
    {"builtins", "all any bin chr divmod format hash hex max min ord repr round sorted", Effect::reads},
    {"class",
     "enumerate itertools.count itertools.islice itertools.pairwise itertools.repeat map reversed slice "
     "super type zip",
     Effect::none},
    {"class", "collections.deque frozenset itertools.combinations itertools.product list set tuple",
     Effect::iterates},
    {"class", "bool complex float int range str datetime.*", Effect::reads},
    {"list collections.deque", "append appendleft clear copy insert pop popleft reverse", Effect::none},
    {"dict collections.OrderedDict set",
     "add clear copy discard get items keys pop popitem setdefault values", Effect::none},
    {"class dict", "dict update", Effect::merges},
    {"str", "format format_map", Effect::formats},
    {"list set tuple collections.deque", "__new__ extend update", Effect::iterates},
    {"object", "__new__", Effect::none},
    {"_abc", "_abc_instancecheck _abc_subclasscheck", Effect::none},
    {"math cmath unicodedata _bisect _heapq _random.Random bytes complex float int list set frozenset str "
     "tuple "
     "re.Pattern re.Match datetime.*",
     "*", Effect::reads},
    {"_thread.lock _thread.RLock _multiprocessing.SemLock", "*", Effect::none},
    {"_thread posix sys", "get_ident getpid exc_info _getframe", Effect::none},

    // Meanwhile a driver may fill an array whose address it has.
    {"time", "sleep", Effect::unknown},
    {"time _warnings _io.TextIOWrapper _io.StringIO", "*", Effect::waits},
    {"builtins _io._IOBase", "print flush isatty", Effect::waits},
    {"_contextvars.ContextVar", "*", Effect::sets_errstate},
    {"sys _thread", "settrace setprofile start_new* start_joinable_thread", Effect::ends_the_watch},
    {"sys.monitoring _lsprof.Profiler", "*", Effect::ends_the_watch},
};

}  // namespace shunt::numpy
