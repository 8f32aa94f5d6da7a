#pragma once

#include "frontends/blas/call.hpp"
#include "runtime/place/candidates.hpp"

namespace shunt::blas {

/// The most threads that the program now lets its BLAS use, which shunt keeps to as well.
class ThreadLimit {
 public:
  explicit ThreadLimit(const Original& original);

  [[nodiscard]] CoreLimit now() const;

 private:
  int (*ask_)() = nullptr;
  int from_environment_ = 0;
};

}  // namespace shunt::blas
