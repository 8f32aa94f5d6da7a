#pragma once

#include "frontends/blas/call.hpp"

namespace shunt::blas {

/// The most threads that the program now lets its BLAS use, which shunt keeps to as well.
class ThreadLimit {
 public:
  explicit ThreadLimit(const Original& original);

  /// 0 if it may use all the job's cores.
  [[nodiscard]] int now() const;
  /// Whether the program has lowered it so far while running that a measurement would say little of other
  /// runs.
  [[nodiscard]] bool is_lowered() const;

 private:
  int (*ask_)() = nullptr;
  int from_environment_ = 0;
};

}  // namespace shunt::blas
