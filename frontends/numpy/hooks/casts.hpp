#pragma once

#include "frontends/numpy/hooks/grid.hpp"

namespace shunt::numpy {

using RowFunction = FunctionRef<void(const Pointers& data, const Axis& row)>;

using Conversion = void (*)(const void* from, void* to, npy_intp count);
/// Null for float16, and from complex numbers to real ones.
Conversion conversion_between(int from, int to);

/// Lets a loop take operands of other types than its own. A number that its new integer type cannot hold
/// raises the flag for an invalid operation.
class Casts {
 public:
  /// False if there is no such cast.
  bool add(int operand, int stored, int in_the_loop, bool is_output);
  [[nodiscard]] bool any() const { return any_; }
  void run(const Pointers& data, const Axis& row, RowFunction loop) const;

 private:
  struct Cast {
    Conversion function;
    npy_intp stored_bytes;
    npy_intp loop_bytes;
    bool is_output;
  };

  std::array<Cast, most_operands> casts_{};
  bool any_ = false;
};

}  // namespace shunt::numpy
