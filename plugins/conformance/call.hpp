// A kernel with its data on the host, as it is before a device runs it and after.
#pragma once

#include <deque>
#include <functional>

#include "core/partition/limits.hpp"
#include "plugins/conformance/numbers.hpp"
#include "plugins/conformance/suite.hpp"

namespace shunt::conformance {

using Axes = std::vector<int64_t>;

enum class Role { input, output };

/// A tensor in a buffer of its own. All else in the buffer is a guard: NaN round an input, so that reading it
/// shows, and ordinary numbers round an output, so that adding to them does.
struct Operand {
  /// `lead` elements come before the tensor.
  Operand(Role its_role, DType dtype, const Axes& shape, const Axes& strides, int64_t lead);

  [[nodiscard]] DType dtype() const { return before.dtype(); }
  [[nodiscard]] int64_t extent(int axis) const { return tensor.shape[axis]; }
  [[nodiscard]] int64_t count() const;
  [[nodiscard]] int64_t place(int64_t i, int64_t j = 0, int64_t k = 0) const {
    return tensor.offset + (i * tensor.strides[0]) + (j * tensor.strides[1]) + (k * tensor.strides[2]);
  }
  /// Of the element that comes so far into the tensor in row-major order.
  [[nodiscard]] int64_t place_of(int64_t index) const;

  /// Small numbers of either sign.
  void fill(Dice& dice);
  /// Makes a guard of an element that must be neither read nor written.
  void exclude(int64_t place);

  Role role;
  shunt_tensor tensor{};
  Elements before;
  Elements after;
  std::vector<bool> may_change;
};

int64_t place_in(const shunt_tensor& tensor, int64_t row_major_index);
shunt_tensor tensor_of(DType dtype, const Axes& shape, const Axes& strides, int64_t offset);

enum class Layout {
  dense,    ///< at an aligned offset
  flush,    ///< dense, at the very start of its buffer
  strided,  ///< at an odd offset and with gaps, as far as the operation and the device allow
};

/// What a case is made to.
struct Setup {
  Sizes sizes;
  Layout layout = Layout::dense;
  Limits limits;
};

enum class Order {
  columns,     ///< the first axis is contiguous
  rows,        ///< the last one is
  contiguous,  ///< row-major, with no gaps in any layout
};

struct Call {
  Call(const char* name, const Setup& its_setup) : operation(name), setup(its_setup) {}

  Operand& add(Role role, DType dtype, const Axes& shape, Order order);
  Operand& add(Role role, DType dtype, const Axes& shape, const Axes& strides);
  /// The inputs, and then the outputs.
  [[nodiscard]] std::vector<Operand*> operands();
  /// Throws a Fault if anything changed that must not.
  void check_guards() const;

  const char* operation;
  Setup setup;
  Dice dice;
  std::deque<Operand> inputs;
  std::deque<Operand> outputs;
  std::vector<shunt_scalar> scalars;
  std::string modes;
  shunt_precision precision = SHUNT_PRECISION_EXACT;
  // Of a fused program.
  shunt_program program{};
  std::vector<shunt_step> steps;
  std::vector<shunt_tensor> counters;
};

/// A call in the form that a plugin takes.
class Description {
 public:
  /// There is a buffer for each operand, or none at all.
  explicit Description(const Call& call, const std::vector<shunt_buffer*>& buffers = {});
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  [[nodiscard]] const shunt_kernel& kernel() const { return kernel_; }
  /// Shows up a device that reads it after `launch` has returned.
  void overwrite();

 private:
  std::vector<shunt_tensor> tensors_;
  std::vector<shunt_scalar> scalars_;
  shunt_program program_;
  shunt_kernel kernel_;
};

}  // namespace shunt::conformance
