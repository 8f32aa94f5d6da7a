// Takes the calls of a function by changing the pointer to its C code. The function stays the same object, so
// its name, signature, docstring and pickle do too, earlier imports of it are reached, and no frame is added.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "frontends/numpy/hooks/trial.hpp"

namespace shunt::numpy {

struct Hook;

/// A call's arguments. Those of a method begin with its object.
class Arguments {
 public:
  static constexpr int most_arguments = 32;

  /// False if there are too many.
  bool add(PyObject* value);
  bool add(PyObject* const* values, Py_ssize_t positional, PyObject* names);
  bool add(PyObject* tuple, PyObject* keywords);
  /// One of the positional ones.
  void remove(int position);

  [[nodiscard]] std::span<PyObject* const> values() const {
    return {values_.data(), static_cast<size_t>(count_)};
  }

  [[nodiscard]] std::span<PyObject* const> positional() const {
    return values().first(static_cast<size_t>(positional_));
  }
  [[nodiscard]] PyObject* name_at(int index) const;
  [[nodiscard]] bool has_keywords() const { return count_ > positional_; }

  /// Null if there is none.
  [[nodiscard]] PyObject* argument(int position, const char* name) const;

  /// The argument for each parameter, or null. Nothing if the call has others. An empty name is of a
  /// parameter that is only positional, and those from `positional` on are only keywords.
  template <size_t Count>
  [[nodiscard]] std::optional<std::array<PyObject*, Count>> bind(const char* const (&names)[Count],
                                                                 int positional = Count) const {
    std::array<PyObject*, Count> bound{};
    return bind(names, positional, bound) ? std::optional(bound) : std::nullopt;
  }

  /// Calls `function` with these arguments after `first`, if that is given, and with one of them replaced.
  [[nodiscard]] Object pass_to(PyObject* function, PyObject* first, PyObject* replaced = nullptr,
                               PyObject* replacement = nullptr) const;

 private:
  bool bind(std::span<const char* const> names, int positional, std::span<PyObject*> bound) const;

  std::array<PyObject*, most_arguments> values_;
  std::array<PyObject*, most_arguments> names_;
  PyObject* tuple_of_names_ = nullptr;
  int count_ = 0;
  int positional_ = 0;
};

/// A call of a hooked function.
class Call : public Arguments {
 public:
  Call(const Hook& its_hook, FunctionRef<PyObject*()> its_original)
      : hook(its_hook), original(its_original) {}

  const Hook& hook;
  FunctionRef<PyObject*()> original;
};

/// What makes a call large.
enum class Measure {
  elements,        ///< of its largest array, or of the first in a list
  inner_elements,  ///< the same inside another hooked call, and none in the program's own
  pairs,           ///< the rows of its first matrix, times the elements of its second or else of itself
  product,         ///< of the elements of a method's two arrays
  stack,           ///< the elements of its first array, if that has more than two axes
  terms,           ///< the products that an `einsum` adds up, or a `matmul` of stacks
  size,            ///< what a method's first parameter, `size`, asks for, or else its `out`
  size_after_one,  ///< what `size` asks for after one parameter, or else that parameter's elements
  size_after_two,  ///< the same after two
};

struct Hook {
  std::string name;  ///< in the report
  Measure measure = Measure::elements;
  npy_intp least = 0;
  /// Makes a large call, if need be through `Call::original`.
  PyObject* (*serve)(const Call& call, npy_intp size) = nullptr;
  // For a hook that is written in Python. Either may be null.
  PyObject* on_a_device = nullptr;
  PyObject* on_threads = nullptr;
  Seconds guess = 0;

  PyObject* function = nullptr;
  bool is_a_method = false;
  bool takes_keywords = true;
  void* original = nullptr;
};

/// False if the function is of no kind that can be hooked.
bool install(PyObject* function, Hook hook);

using Vectorcall = PyObject* (*)(PyObject* function, PyObject* const* values, size_t flagged_count,
                                 PyObject* names);
/// Where an object keeps its own. Null if it has none.
Vectorcall* vectorcall_of(PyObject* object);
inline Py_ssize_t count_in(size_t flagged_count) {
  return static_cast<Py_ssize_t>(flagged_count & (SIZE_MAX >> 1));
}
/// Null if the type's layout is not the one that all Pythons so far have.
void** mapping_slots_of(PyTypeObject* type);
destructor& destructor_of(PyTypeObject* type);
std::string_view full_name_of(PyTypeObject* type);
/// Null unless it is a builtin function, or a method descriptor.
PyMethodDef* definition_of_builtin(PyObject* function);
/// Whether a hook has the function's calls.
bool is_installed(PyObject* function);

/// By its hook's Measure. 0 for a call that is to be left alone.
npy_intp measured(const Call& call);

/// While it lasts, this thread's calls of the hook's function go straight to the original.
class Bypass {
 public:
  explicit Bypass(const Hook& hook);
  Bypass(const Bypass&) = delete;
  Bypass& operator=(const Bypass&) = delete;
  ~Bypass();

  static bool covers(const Hook& hook);

 private:
  const Hook& hook_;
  const Bypass* outer_;
};

inline bool equals(PyObject* text, const char* expected) {
  return PyUnicode_CheckExact(text) && PyUnicode_CompareWithASCIIString(text, expected) == 0;
}

}  // namespace shunt::numpy
