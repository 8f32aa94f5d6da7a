// A device has no floating-point flags. But an overflow, a division by zero and an invalid operation each
// leave an infinity or a NaN, and most steps pass that on. So it is enough to test the values that are not
// passed on.
#pragma once

#include "core/base/function_ref.hpp"
#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

/// Whether it has each element of its allocation, in whatever order.
bool is_all_of_it(const Operand& view);

/// The views that may hold the only trace of a flag.
class Suspects {
 public:
  using Test = FunctionRef<void(const Operand& view)>;

  explicit Suspects(size_t allocations) : views_(allocations) {}

  void add(const Operand& view) { views_[view.memory->index].push_back(view); }
  /// Drops those that lie wholly in the view. If there were any, its reader has to pass their traces on.
  bool pass_on(const Operand& view);
  /// Tests what a write to the view would destroy.
  void before_writing(const Operand& view, Test test);
  /// Tests all that are left in an allocation.
  void finish(size_t allocation, Test test);

 private:
  std::vector<std::vector<Operand>> views_;
};

}  // namespace shunt::numpy
