// One pass of an inner loop over operands that broadcast, on the host's threads.
#pragma once

#include "frontends/numpy/hooks/casts.hpp"

namespace shunt::numpy {

class Sweep {
 public:
  Sweep() = default;
  Sweep(const Sweep&) = delete;
  Sweep& operator=(const Sweep&) = delete;
  ~Sweep();

  // Each of these is false if shunt cannot match NumPy. `type` is the loop's.
  /// A plain array or a number.
  bool add_input(PyObject* given, int type);
  /// A plain array, or null for a new one. They come after the inputs.
  bool add_output(PyObject* given, int type);
  /// Broadcasts them, and lays new outputs out. It copies what overlaps, as NumPy does.
  bool prepare(NPY_ORDER order = NPY_KEEPORDER);

  /// `loop` takes any part of the elements. Gives the floating-point flags. The GIL is let go meanwhile.
  int run(const Split& split, RowFunction loop);
  /// For one input and one output.
  int copy(const Split& split);

  /// The order that a ufunc would give new outputs.
  [[nodiscard]] NPY_ORDER order_of_a_ufunc() const;
  /// Ends the sweep. Gives the output, or a tuple of several.
  Object results();

 private:
  void run_block(const Block& block, RowFunction loop) const;

  std::array<Object, most_operands> arrays_;
  std::array<int, most_operands> types_{};
  int inputs_ = 0;
  int count_ = 0;
  Casts casts_;
  NpyIter* iterator_ = nullptr;
  Grid grid_;
  bool is_crosswise_ = false;
};

/// Calls `loop` on at most `width` elements `along` one axis, for `height` places `across` the other at a
/// time.
void loop_in_tiles(const Pointers& corner, const Axis& across, const Axis& along, npy_intp height,
                   npy_intp width, RowFunction loop);

/// The size of the shape that they broadcast to, if they do. Those that are no arrays are passed over.
npy_intp broadcast_size_of(std::span<PyObject* const> operands);

}  // namespace shunt::numpy
