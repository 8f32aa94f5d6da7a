// Puts elementwise work on the tape. A function that gives nothing has left the work to NumPy, and may have
// set an exception that means no more than that.
#pragma once

#include "frontends/numpy/hooks/ufunc_call.hpp"
#include "frontends/numpy/statements/pending.hpp"

namespace shunt::numpy {

Object record_ufunc(const UfuncCall& call);
Object record_where(PyObject* condition, PyObject* if_true, PyObject* if_false);
/// `target[...] = value`
bool record_assignment(PyArrayObject* target, PyObject* value);
/// `np.copyto(target, value, where=mask)`
bool record_selection(PyArrayObject* target, PyObject* mask, PyObject* value);
/// `target[mask] = number`
bool record_masked_assignment(PyArrayObject* target, PyObject* mask, PyObject* number);

// The parts from which other statements are made.

/// Null unless it is a plain array that a statement can have: it is not empty, has few axes, and is not
/// float16.
PyArrayObject* recordable(PyObject* object);
/// Whether a result of so many elements is large, or NumPy would have to wait for one of these.
bool is_worth_recording(npy_intp size, std::span<PyObject* const> inputs, PyArrayObject* output = nullptr);
/// Of an array that is recordable.
std::optional<Operand> operand_for(PyArrayObject* array);
/// Nothing if the conversion could fail or warn.
std::optional<Operand> number_for(PyObject* given, int type);
/// A result with no axes is a number, which the program needs at once.
Object array_or_number(Object result);
int type_of_a_sum(PyArrayObject* array);
/// An array that nothing is in yet. Without strides, it is in C order.
Object new_result(int type, const Extents& shape, const npy_intp* strides = nullptr);
/// Takes one that `make` allocates, and does not fill.
Object new_result(FunctionRef<PyObject*()> make);
bool can_convert(int from, int to);
/// The input has the output's shape, or is a number.
void add_copy(const Operand& output, const Operand& input, const char* name = "cast");

}  // namespace shunt::numpy
