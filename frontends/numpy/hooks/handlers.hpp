// What each file of hooks gives to the module.
#pragma once

#include <vector>

#include "frontends/numpy/hooks/hook.hpp"

namespace shunt::numpy {

/// The elements from which any of them looks at a call. One on fewer takes a few microseconds at most.
inline constexpr npy_intp fewest_elements = 8192;

// ufuncs.cpp
/// `guard` is null, or is asked before each large call whether its loops may run on other threads.
bool hook_ufunc(PyObject* object, PyObject* guard);
bool is_hooked(PyObject* ufunc);
/// For one that is hooked.
bool needs_a_guard(PyObject* ufunc);
/// If it is not null, it is told how long NumPy takes over each.
inline void (*after_a_large_ufunc)(Seconds seconds) = nullptr;
PyObject* serve_outer(const Call& call, npy_intp size);
PyObject* serve_where(const Call& call, npy_intp size);

// reductions.cpp
PyObject* serve_reduce(const Call& call, npy_intp size);

// copies.cpp
std::optional<NPY_ORDER> order_in(PyObject* argument, NPY_ORDER usual);
/// Of `reshape`'s arguments. Nothing unless they are integers, and a valid shape for so many
/// elements.
std::optional<std::vector<npy_intp>> shape_in(std::span<PyObject* const> arguments, npy_intp size);
/// Whether the elements of each run of old axes that becomes one new axis, or several, lie evenly in memory.
bool reshapes_without_a_copy(PyArrayObject* array, const std::vector<npy_intp>& shape);
PyObject* serve_copy(const Call& call, npy_intp size);
PyObject* serve_astype(const Call& call, npy_intp size);
PyObject* serve_array(const Call& call, npy_intp size);
PyObject* serve_asarray(const Call& call, npy_intp size);
PyObject* serve_ascontiguousarray(const Call& call, npy_intp size);
PyObject* serve_asfortranarray(const Call& call, npy_intp size);
PyObject* serve_flatten(const Call& call, npy_intp size);
PyObject* serve_ravel(const Call& call, npy_intp size);
PyObject* serve_reshape(const Call& call, npy_intp size);
PyObject* serve_copyto(const Call& call, npy_intp size);
PyObject* serve_fill(const Call& call, npy_intp size);
/// `target[...] = value`, which gives None.
PyObject* assign(PyArrayObject* target, PyObject* value, FunctionRef<PyObject*()> original);

// indexing.cpp
/// Of slices, or of masks and index arrays, or both.
bool hook_indexing(bool takes_slices, bool takes_arrays);
PyObject* serve_take(const Call& call, npy_intp size);

// element_gather.cpp
/// `given[tuple]`, for a tuple of index arrays.
PyObject* gather_elements(PyObject* given, PyObject* tuple, FunctionRef<PyObject*()> original);

// stacks.cpp
/// `kind` is "products", "transforms" or "factorisations". The name is kept.
bool hook_loops(PyObject* gufunc, const char* name, std::string_view kind);

// memory.cpp
std::optional<Allocator> default_allocator();
void hook_memory();
/// The C library always maps larger blocks anew. Programs that read an `empty` array of that size rely on its
/// zeros.
inline constexpr size_t fewest_bytes_born_zero = size_t{32} << 20;
/// From NumPy's allocator. Null if memory is short, or for one that is needed, if there is none. Both take
/// the GIL.
void* allocate_scratch(size_t bytes, bool is_needed = false);
void free_scratch(void* block, size_t bytes);

// in_python.cpp
PyObject* serve_in_python(const Call& call, npy_intp size);
/// The same for a hook whose way to the threads is native.
PyObject* serve_on_a_device_or(const Call& call, npy_intp size, FunctionRef<PyObject*()> unraced);
/// The original runs, and its own calls go into the report under the hook's name.
PyObject* serve_by_name(const Call& call, npy_intp size);

// The functions that hooks in Python call. _native.pyi describes them.
PyObject* run_tasks(PyObject* module, PyObject* arguments);
PyObject* offload(PyObject* module, PyObject* arguments);
PyObject* with_own_threads(PyObject* module, PyObject* arguments);
PyObject* distribute(PyObject* module, PyObject* arguments);
PyObject* count_in_bins(PyObject* module, PyObject* arguments);
PyObject* running_sum(PyObject* module, PyObject* arguments);
PyObject* draw(PyObject* module, PyObject* arguments);
PyObject* draw_from_twister(PyObject* module, PyObject* arguments);

}  // namespace shunt::numpy
