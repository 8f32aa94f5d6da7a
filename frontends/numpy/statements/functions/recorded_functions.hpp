// Puts NumPy's functions and methods on the tape. Each takes a call's arguments, and gives its result or else
// leaves it to NumPy, as those in recording.hpp do.
#pragma once

#include "frontends/numpy/hooks/hook.hpp"
#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

using Recorder = Object (*)(PyObject* function, const Arguments& arguments);

// creation.cpp
Object record_empty(PyObject* function, const Arguments& arguments);
Object record_zeros(PyObject* function, const Arguments& arguments);
Object record_copy(PyObject* function, const Arguments& arguments);
Object record_astype(PyObject* function, const Arguments& arguments);
Object record_array(PyObject* function, const Arguments& arguments);
Object record_asarray(PyObject* function, const Arguments& arguments);
Object record_ascontiguousarray(PyObject* function, const Arguments& arguments);
Object record_fill(PyObject* function, const Arguments& arguments);
Object record_fill_diagonal(PyObject* function, const Arguments& arguments);
/// An integer, or a tuple or a list of a few.
std::optional<Extents> integers_given(PyObject* given);

// elementwise.cpp
Object record_where_call(PyObject* function, const Arguments& arguments);
Object record_abs(PyObject* function, const Arguments& arguments);
Object record_outer(PyObject* function, const Arguments& arguments);
Object record_conjugate(PyObject* function, const Arguments& arguments);
Object record_round(PyObject* function, const Arguments& arguments);
Object record_copyto(PyObject* function, const Arguments& arguments);
/// With `out` and `where`.
Object record_masked_ufunc(PyUFuncObject* ufunc, const Arguments& arguments);
/// Python's own `sum`.
Object record_sum_of_a_list(PyObject* function, const Arguments& arguments);

// rearranging.cpp
Object record_reshape(PyObject* function, const Arguments& arguments);
Object record_ravel(PyObject* function, const Arguments& arguments);
Object record_flatten(PyObject* function, const Arguments& arguments);
Object record_repeat(PyObject* function, const Arguments& arguments);
Object record_roll(PyObject* function, const Arguments& arguments);
Object record_concatenate(PyObject* function, const Arguments& arguments);
/// `np.array([a, b])`
Object record_stack(PyObject* list);
/// `np.broadcast(a, b)`, which reads no element until it is iterated over.
Object make_broadcast(PyObject* function, const Arguments& arguments);

// heavy_functions.cpp
Object record_reduce(PyObject* function, const Arguments& arguments);
/// `function` is `matmul` or `dot`, or the method `dot`.
Object record_product(PyObject* function, const Arguments& arguments);
/// `function` is one of the ufuncs behind `numpy.fft`.
Object record_transform(PyObject* function, const Arguments& arguments);
Object record_csr_product(PyObject* function, const Arguments& arguments);
/// `given[places]`
Object record_take(PyObject* given, PyObject* places);
Object record_take_call(PyObject* function, const Arguments& arguments);

// resident_calls.cpp
/// `given[key]`, and `target[key] = value`
Object compute_indexed(PyObject* given, PyObject* key);
bool compute_assignment(PyArrayObject* target, PyObject* key, PyObject* value);
Object compute_add_at(PyObject* function, const Arguments& arguments);
Object compute_argmax(PyObject* function, const Arguments& arguments);
Object compute_argmin(PyObject* function, const Arguments& arguments);
Object compute_sort(PyObject* function, const Arguments& arguments);
Object compute_argsort(PyObject* function, const Arguments& arguments);
Object compute_cumsum(PyObject* function, const Arguments& arguments);
Object compute_bincount(PyObject* function, const Arguments& arguments);
Object compute_einsum(PyObject* function, const Arguments& arguments);
Object compute_scipy_transform(PyObject* function, const Arguments& arguments);

/// Of NumPy's extension module. It is borrowed.
PyObject* numpys(const char* name);

}  // namespace shunt::numpy
