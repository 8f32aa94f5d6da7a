// What the program wants done about an overflow, a division by zero or an invalid operation.
#pragma once

#include <string>

#include "frontends/numpy/hooks/arrays.hpp"
#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

/// `core` is NumPy's extension module, and `warnings` is Python's module.
void find_error_state(PyObject* core, PyObject* warnings);

/// The floating-point flags that NumPy now warns of. Nothing if one would do more than warn, such as raise an
/// exception. No statement can then be put off.
std::optional<int> warned_flags();
/// The filters, or the list of `catch_warnings(record=True)`, as they were for the latest statement.
bool is_a_list_of_warnings(const PyObject* object);
/// Otherwise the loops of `scipy.special` would warn or raise by themselves.
bool scipy_ignores_errors();
/// For when the program may have changed `np.errstate` or the filters of warnings.
void forget_error_state();

/// While it lasts, NumPy's calls on this thread only note their flags.
class CapturedFlags {
 public:
  CapturedFlags();
  CapturedFlags(const CapturedFlags&) = delete;
  CapturedFlags& operator=(const CapturedFlags&) = delete;
  ~CapturedFlags();

  /// Those since the last time.
  static int take();

 private:
  Object programs_state_;
};

/// What NumPy would have warned of when the program came to a statement.
class FlagWarning {
 public:
  explicit FlagWarning(const Statement& statement);

  /// False if it has raised an exception.
  [[nodiscard]] bool show() const;

 private:
  int flags_;
  const char* function_;
  Object globals_;
  std::string file_;
  int line_;
};

}  // namespace shunt::numpy
