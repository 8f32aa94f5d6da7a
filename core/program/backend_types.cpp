#include <array>

#include "core/program/passes.hpp"
#include "core/types/dtype.hpp"

namespace shunt {
namespace {

/// The real and the imaginary part. For any other type they are one step.
using Halves = std::array<StepId, 2>;

class TypeLowering {
 public:
  explicit TypeLowering(const Body& body) : body_(body) {}

  Body run() && {
    for (const shunt_step& step : body_.steps) halves_.push_back(lower(step));
    for (const StepId result : body_.results) {
      made_.results.push_back(halves_[result][0]);
      if (has_halves(result)) made_.results.push_back(halves_[result][1]);
    }
    return pruned(made_);
  }

 private:
  [[nodiscard]] bool has_halves(StepId step) const { return is_complex(DType{body_.steps[step].dtype}); }

  StepId append(const shunt_step& step) {
    made_.steps.push_back(step);
    return static_cast<StepId>(made_.steps.size()) - 1;
  }

  StepId append_half(shunt_step step, int32_t half) {
    const bool is_from_a_real = step.opcode == SHUNT_OP_SCALAR || step.opcode == SHUNT_OP_LITERAL ||
                                (step.opcode == SHUNT_OP_CAST && !has_halves(step.operands[0]));
    const bool is_a_half = is_complex(DType{step.dtype});
    step.dtype = static_cast<shunt_dtype>(backend_type_of(DType{step.dtype}));
    for (StepId& operand : steps_read_by(step)) operand = halves_[operand][half];
    auto& [opcode, dtype, operands] = step;
    if (half == 1 && is_from_a_real) return append({SHUNT_OP_LITERAL, dtype, {0, -1, -1}});
    if (opcode == SHUNT_OP_CAST && made_.steps[operands[0]].dtype == dtype) return operands[0];
    if (opcode == SHUNT_OP_INPUT) operands[0] = (2 * operands[0]) + half;
    if (opcode == SHUNT_OP_GATHER) {
      operands[1] = (2 * operands[1]) + half;
      if (is_a_half) operands[0] = append({SHUNT_OP_ADD, SHUNT_INT64, {operands[0], operands[0], -1}});
    }
    return append(step);
  }

  Halves lower(const shunt_step& step) {
    const auto half_of = [&](int operand, int half) { return halves_[step.operands[operand]][half]; };
    if (step.opcode == op_complex) return {half_of(0, 0), half_of(1, 0)};
    if (step.opcode == op_real) return {half_of(0, 0), half_of(0, 0)};
    if (step.opcode == op_imaginary) return {half_of(0, 1), half_of(0, 1)};
    const StepId first = append_half(step, 0);
    return {first, is_complex(DType{step.dtype}) ? append_half(step, 1) : first};
  }

  const Body& body_;
  std::vector<Halves> halves_;
  Body made_;
};

}  // namespace

Body in_backend_types(const Body& body) { return TypeLowering(body).run(); }

}  // namespace shunt
