#pragma once

#include <shunt/routines.hpp>

namespace shunt::cpu {

extern const char* const openblas_library;

/// Loading OpenBLAS starts its threads, so that waits until a routine needs it. Throws if it is absent, or
/// gets a small problem wrong.
void load_openblas();
bool openblas_is_loaded();
/// Builds with 32-bit and with 64-bit integers go by the same name.
bool openblas_has_wide_integers();

/// Goes around each routine. While it lasts, OpenBLAS uses at most so many threads; 0 is no limit. A library
/// that the program had loaded itself is left as it is.
class OpenBlasThreads {
 public:
  explicit OpenBlasThreads(int64_t most);
  OpenBlasThreads(const OpenBlasThreads&) = delete;
  OpenBlasThreads& operator=(const OpenBlasThreads&) = delete;
  ~OpenBlasThreads();

 private:
  int most_ = 0;
};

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

/// An argument as Fortran takes it. It must not outlast the expression that makes it. A library with 32-bit
/// integers reads the low half of a size.
class ByAddress {
 public:
  ByAddress(const char& mode) : address_(&mode) {}
  ByAddress(int64_t size) : size_(size) {}
  ByAddress(const void* array) : address_(array) {}
  ByAddress(const plugin::Matrix& matrix) : address_(matrix.data()) {}
  ByAddress(const plugin::Number& number) : address_(number.data()) {}

  [[nodiscard]] const void* get() const { return address_ != nullptr ? address_ : &size_; }

 private:
  const void* address_ = nullptr;
  int64_t size_ = 0;
};

/// The hidden lengths of up to four modes follow the arguments.
template <class... Arguments>
void call_fortran(void* routine, const Arguments&... arguments) {
  using Function = void(std::conditional_t<true, const void*, Arguments>..., size_t, size_t, size_t, size_t);
  const RoutineInFlight in_flight;
  reinterpret_cast<Function*>(routine)(ByAddress(arguments).get()..., 1, 1, 1, 1);
}

template <class... Arguments>
void call_fortran(std::string_view name, shunt_dtype dtype, const Arguments&... arguments) {
  call_fortran(find_routine(name, dtype), arguments...);
}

}  // namespace shunt::cpu
