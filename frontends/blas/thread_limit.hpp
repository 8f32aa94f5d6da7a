#pragma once

#include "runtime/place/candidates.hpp"

namespace shunt::blas {

/// The most threads that the program now lets its BLAS use, which shunt keeps to as well.
class ThreadLimit {
 public:
  /// The address lies in the BLAS, or in a library that links it.
  explicit ThreadLimit(const void* address);

  [[nodiscard]] CoreLimit now() const;

 private:
  int (*ask_)() = nullptr;
  int from_environment_ = 0;
};

}  // namespace shunt::blas
