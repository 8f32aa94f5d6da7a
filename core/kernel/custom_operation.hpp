#pragma once

#include "core/kernel/operation.hpp"

namespace shunt {

struct TensorType {
  DType dtype;
  Shape shape;

  /// Dense and row-major, with no buffer.
  [[nodiscard]] shunt_tensor tensor() const;
};

/// A row that a plugin adds to the table of operations. Its kernels run whole, and it has rates of its own.
///
/// Nothing is known of how its operands' axes relate. So the axes of a kernel are those of each operand in
/// turn, and its modes hold each operand's type and rank.
class CustomOperation : public Operation {
 public:
  using Arithmetic = double (*)(const shunt_kernel* kernel);

  CustomOperation(const char* its_name, std::string plugin, Arithmetic arithmetic);
  CustomOperation(const CustomOperation&) = delete;
  CustomOperation& operator=(const CustomOperation&) = delete;

  /// Null for a kernel of one of shunt's own operations.
  static const CustomOperation* of(const Kernel& kernel) {
    const Operation* operation = kernel.operation;
    return operation->kind == Kind::custom ? static_cast<const CustomOperation*>(operation) : nullptr;
  }

  /// The name of the one whose devices may run it.
  [[nodiscard]] const std::string& plugin() const { return plugin_; }

  /// It has the type of the first input. An input's `value` is its index.
  [[nodiscard]] Kernel kernel_for(std::span<const TensorType> inputs, std::span<const TensorType> outputs,
                                  std::vector<shunt_scalar> scalars) const;

  /// The inputs, and then the outputs.
  static std::vector<TensorType> operands_of(const Kernel& kernel);

 private:
  static double work_in(const Kernel& kernel);

  std::string plugin_;
  Arithmetic arithmetic_;
};

}  // namespace shunt
