#pragma once

#include "core/expressions/expressions.hpp"
#include "core/kernel/custom_operation.hpp"
#include "core/kernel/named_call.hpp"

/// Named operations as nodes. Their operands have the shapes and types of <shunt/kernel.h>, and are not
/// empty.
namespace shunt::expression {

using MatrixComplaint = std::function<std::string(int64_t matrix, int64_t info)>;

/// Puts a call together from dense operands, each over some of the kernel's axes.
class CallBuilder {
 public:
  using Axes = const std::vector<size_t>&;

  CallBuilder(const Operation& operation, DType dtype, Shape extents)
      : call_{{.operation = &operation, .dtype = dtype, .extents = std::move(extents)}} {}

  Kernel& kernel() { return call_.kernel; }
  void add_input(const Expression& x, Axes axes);
  void add_output(DType dtype, Axes axes);
  /// It starts as `x`.
  void add_updated_output(const Expression& x, Axes axes);
  /// For a batch of matrices whose order is the second extent. `axis` has extent 1.
  void add_info(size_t axis, const MatrixComplaint& complaint);
  std::vector<Expression> finish() &&;

 private:
  [[nodiscard]] Shape shape_over(Axes axes) const;
  [[nodiscard]] Operand operand_over(Axes axes) const;

  NamedCall call_;
  Inputs inputs_;
  std::vector<Shape> shapes_;
};

/// `matrices` has the inputs, and then what each output that it reads holds beforehand, column by column.
/// Gives the outputs, each with one axis. If the routine has an `info` and that is not 0, evaluating one
/// throws `complaint(info)`.
std::vector<Expression> lapack(const RoutineCall& call, const std::vector<Expression>& matrices,
                               std::function<std::string(int64_t info)> complaint);

/// `outputs` is what its shape rule gives.
std::vector<Expression> custom(const CustomOperation& operation, std::span<const Expression> inputs,
                               std::span<const TensorType> outputs, std::vector<shunt_scalar> scalars);

}  // namespace shunt::expression
