#pragma once

#include <shunt/routines.hpp>

namespace shunt::cpu {

/// Loading OpenBLAS starts its threads, so that waits until a routine needs it.
void load_openblas();
bool openblas_is_loaded();

/// Holds up forks while it lasts.
class RoutineInFlight {
 public:
  RoutineInFlight();
  RoutineInFlight(const RoutineInFlight&) = delete;
  RoutineInFlight& operator=(const RoutineInFlight&) = delete;
  ~RoutineInFlight();
};

/// `name` has no letter for the type. Throws if this build of OpenBLAS lacks the routine.
void* find_routine(std::string_view name, shunt_dtype dtype);

/// An argument as Fortran takes it. It must not outlast the expression that makes it.
class ByAddress {
 public:
  ByAddress(const char& mode) : address_(&mode) {}
  ByAddress(int64_t size) : size_(static_cast<int>(size)) {}
  ByAddress(const void* array) : address_(array) {}
  ByAddress(const plugin::Matrix& matrix) : address_(matrix.data()) {}
  ByAddress(const plugin::Number& number) : address_(number.data()) {}

  [[nodiscard]] const void* get() const { return address_ != nullptr ? address_ : &size_; }

 private:
  const void* address_ = nullptr;
  int size_ = 0;
};

/// The hidden lengths of up to four modes follow the arguments.
template <class... Arguments>
void call_fortran(std::string_view name, shunt_dtype dtype, const Arguments&... arguments) {
  using Function = void(std::conditional_t<true, const void*, Arguments>..., size_t, size_t, size_t, size_t);
  auto* function = reinterpret_cast<Function*>(find_routine(name, dtype));
  const RoutineInFlight in_flight;
  function(ByAddress(arguments).get()..., 1, 1, 1, 1);
}

}  // namespace shunt::cpu
