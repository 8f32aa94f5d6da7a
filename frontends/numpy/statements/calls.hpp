// What a call may do to arrays, by what it calls.
#pragma once

#include "frontends/numpy/hooks/hook.hpp"
#include "frontends/numpy/statements/reach.hpp"

namespace shunt::numpy {

/// What becomes of an instruction.
struct Verdict {
  Verdict(Trust its_trust) : trust(its_trust) {}
  /// It has been recorded, and is only to give this.
  Verdict(Object its_result) : result(std::move(its_result)) {}

  Trust trust = Trust::full;
  Object result;
  Object other_function;  ///< to call in place of the instruction's own
  bool ends_the_watch = false;
};

/// From NumPy 2.6 on, `np.sum` and its like pass over their Python code for a plain array.
inline bool reduces_in_c = false;

/// `self` may be null. `add_rest` adds the other arguments, and is false if it cannot.
Verdict prepare_call(PyObject* function, PyObject* self, FunctionRef<bool(Arguments&)> add_rest,
                     bool may_record);

/// If there are many.
void forget_functions();

}  // namespace shunt::numpy
