#include "frontends/array/tracing/formula.hpp"

namespace shunt {
namespace {

// The arguments are traced in their order, so that a kernel does not depend on the C++ compiler's.
template <class Function, class... Operands>
Traced traced(Function function, const Operands&... operands) {
  const auto check_owner = [](const TracedArgument& x) {
    if (const Traced* value = Trace::traced_in(x)) Trace::of(*value);
  };
  (check_owner(operands), ...);
  Trace& trace = Trace::current("map");
  Formula formula(trace);
  return trace.hold(formula.steps_for(std::apply(function, std::array{formula.argument(operands)...})));
}

}  // namespace

Array Formula::stand_in(StepId value) {
  const Expression made = expression::data(trace_.tracer().type_of(value), {}, nullptr);
  steps_.emplace(made.node, value);
  return wrap(made);
}

Argument Formula::argument(const TracedArgument& x) {
  if (const Scalar* number = Trace::number_in(x)) return *number;
  return stand_in(trace_.value_of(x));
}

StepId Formula::steps_for(const NodePtr& node) {
  if (const auto known = steps_.find(node); known != steps_.end()) return known->second;
  const Inputs inputs = node->state().inputs;
  if (const auto* same = std::get_if<node_kind::Constant>(&node->kind()))
    return steps_[node] = trace_.scalar(node->dtype(), same->value);
  if (const auto* view = std::get_if<node_kind::View>(&node->kind()))
    return steps_[node] = checked(inputs, view->check);
  std::array operands{Tracer::none, Tracer::none, Tracer::none};
  for (size_t i = 0; i < inputs.size(); ++i) operands.at(i) = steps_for(inputs[i]);
  return steps_[node] = trace_.tracer().add(std::get<node_kind::Elementwise>(node->kind()).opcode,
                                            node->dtype(), operands[0], operands[1], operands[2]);
}

// With no axes, the only views are those that carry a check.
StepId Formula::checked(const Inputs& inputs, const std::shared_ptr<const Check>& check) {
  Tracer& tracer = trace_.tracer();
  const StepId evidence = steps_for(inputs[1]);
  const StepId expected = trace_.integer(check->expected);
  const StepId difference = tracer.apply(SHUNT_OP_XOR, evidence, expected);
  trace_.report_if(tracer.add(SHUNT_OP_NOT_EQUAL, boolean, evidence, expected), difference,
                   [check](int64_t found) { return check->complaint(found ^ check->expected); });
  return steps_for(inputs[0]);
}

namespace detail {

Traced overloads::astype(const Traced& x, DType dtype) {
  return traced([&](const Argument& each) { return shunt::astype(*ArrayAccess::array_in(each), dtype); }, x);
}

Traced trace(Unary function, const Traced& x) {
  return traced([&](const Argument& each) { return function(*ArrayAccess::array_in(each)); }, x);
}

Traced trace(Binary function, const TracedArgument& x, const TracedArgument& y) {
  return traced(function, x, y);
}

Traced trace(Ternary function, const TracedArgument& x, const TracedArgument& y, const TracedArgument& z) {
  return traced(function, x, y, z);
}

Traced choose(const TracedArgument& condition, const TracedArgument& if_true,
              const TracedArgument& if_false) {
  const auto select = [](const Argument& truth, const Argument& x, const Argument& y) {
    return where(wrap(ArrayAccess::operand("where", truth, truth)), x, y);
  };
  return traced(select, condition, if_true, if_false);
}

}  // namespace detail
}  // namespace shunt
