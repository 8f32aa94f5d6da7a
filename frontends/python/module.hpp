// Makes C++ functions callable from Python. Their arguments are positional; the package adds names and
// defaults.
#pragma once

#include <tuple>

#include "frontends/python/conversions.hpp"
#include "frontends/python/waiting.hpp"

namespace shunt::python {

class Module {
 public:
  explicit Module(PyObject* module) : module_(module) {}

  /// For a function that only records. A `PyObject*` is passed as it is.
  template <class Result, class... Parameters>
  void add(const char* name, Result (*function)(Parameters...)) {
    add_call(name, sizeof...(Parameters), [function](PyObject* const* given) {
      return to_python(std::apply(function, arguments<Parameters...>(given)));
    });
  }

  /// For one that may compute, or start a driver.
  template <class Result, class... Parameters>
  void add_waiting(const char* name, Result (*function)(Parameters...)) {
    add_call(name, sizeof...(Parameters), [function](PyObject* const* given) {
      return to_python(
          result_of([function, all = arguments<Parameters...>(given)] { return std::apply(function, all); }));
    });
  }

  void add_object(const char* name, const Object& object);

 private:
  template <class... Parameters>
  static auto arguments([[maybe_unused]] PyObject* const* given) {
    return [&]<size_t... Place>(std::index_sequence<Place...>) {
      return std::tuple<std::decay_t<Parameters>...>{from_python<std::decay_t<Parameters>>(given[Place])...};
    }(std::index_sequence_for<Parameters...>{});
  }

  void add_call(const char* name, size_t arity, std::function<Object(PyObject* const*)> call);

  PyObject* module_;
};

void add_array_functions(Module& module);
void add_exchange_functions(Module& module);
void add_runtime_functions(Module& module);

}  // namespace shunt::python
