// Each Traced is a variable of the trace. One that is assigned in the block where it was made simply becomes
// another, so only those that loops and branches change are ever stored.
#include <fmt/core.h>

#include <ranges>
#include <shunt/error.hpp>

#include "core/types/dtype.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/tracing/formula.hpp"

namespace shunt {
namespace {

// Compile time grows faster than the length of a kernel.
constexpr size_t most_steps = 100'000;

bool can_hold(DType variable, DType value) {
  return kind_of(variable) > kind_of(value) || result_type(variable, value) == variable;
}

bool can_hold_number(DType variable, Scalar number) {
  return kind_of(variable) >= kind_of(ArrayAccess::own_type(number));
}

StepId number_as(Trace& trace, Scalar number, DType dtype) {
  if (!is_complex(dtype)) return trace.scalar(dtype, ArrayAccess::value_as("map", number, dtype));
  return Formula(trace).steps_for(wrap(ArrayAccess::constant("map", {}, number, dtype)));
}

StepId value_as(Trace& trace, StepId value, DType dtype) {
  if (trace.tracer().type_of(value) == dtype) return value;
  Formula formula(trace);
  return formula.steps_for(astype(formula.stand_in(value), dtype));
}

}  // namespace

Trace& Trace::of(uint64_t trace, StepId variable) {
  Trace* running = innermost();
  if (trace == 0)
    throw Error("this Traced holds nothing: it was made outside the lambda of a map, and never assigned");
  if (running == nullptr || running->id_ != trace) {
    throw Error(fmt::format(
        "a traced value was used outside its lambda{}. Return it from the lambda, and use the array that map "
        "gives",
        running == nullptr ? "" : ", or in a later call of it, as in a captured container that grows"));
  }
  if (!running->tracer_.is_visible(variable)) {
    throw Error(
        "map: a value that was made inside a loop or a branch was used after it. Assign it to a variable "
        "that is made before");
  }
  return *running;
}

Trace* Trace::owner_of(const Traced& value) {
  Trace* running = innermost();
  return running != nullptr && running->id_ == value.trace_ && running->tracer_.is_visible(value.variable_)
             ? running
             : nullptr;
}

Traced Trace::hold(StepId value) {
  // Second passes add steps that no kernel gets.
  constexpr size_t most_passes = 32;
  if (tracer_.size() > most_steps * (blocks_.has_repeated() ? most_passes : 1)) {
    throw Error(
        fmt::format("map: the lambda takes more than {} steps to write down. A C++ loop in it is unrolled; "
                    "write for (auto i : range(n)) instead",
                    most_steps));
  }
  return {id_, tracer_.variable(value)};
}

Traced Trace::hold_row(StepId position, Tables::Row row) {
  const StepId variable = hold(position).variable_;
  tables_.add_row(variable, std::move(row));
  return {id_, variable};
}

StepId Trace::load(const Traced& value) {
  of(value);
  if (const auto found = elements_.find(value.variable_); found != elements_.end())
    return tracer_.load(found->second.array, found->second.index);
  untyped_.erase(value.variable_);
  return tracer_.load(value.variable_);
}

Traced& Trace::refer_to(StepId array, StepId index) {
  const Traced made = hold(index);
  Element& element = elements_[made.variable_];
  element.reference.become(made);
  element.array = array;
  element.index = index;
  return element.reference;
}

// A container has replaced it by another, which later rounds, or elements that skip the branch, cannot see.
void Trace::note_end_of(const Traced& variable) noexcept {
  Trace* trace = owner_of(variable);
  if (trace == nullptr) return;
  trace->untyped_.erase(variable.variable_);
  if (!trace->tracer_.is_in_innermost_block(variable.variable_) &&
      trace->tracer_.size() != trace->steps_before_a_body_)
    trace->lost_an_outer_variable_ = true;
}

void Trace::make_unset(Traced& variable) {
  Trace* trace = innermost();
  if (trace == nullptr) return;
  variable.become(trace->hold(trace->tracer_.literal(float64, 0)));
  trace->untyped_.insert(variable.variable_);
}

std::vector<StepId> Trace::unset_variables() const {
  std::vector<StepId> variables;
  for (const StepId variable : std::views::reverse(untyped_)) {
    if (tracer_.is_visible(variable)) variables.push_back(variable);
  }
  return variables;
}

std::vector<std::pair<size_t, DType>> Trace::types_given_to(std::span<const StepId> variables) const {
  std::vector<std::pair<size_t, DType>> types;
  for (size_t position = 0; position < variables.size(); ++position) {
    if (!untyped_.contains(variables[position]))
      types.emplace_back(position, tracer_.type_of(variables[position]));
  }
  return types;
}

void Trace::give_type(StepId variable, DType dtype) {
  if (untyped_.erase(variable) > 0) tracer_.retype(variable, dtype);
}

void Trace::make_anew(Traced& variable, const TracedArgument& value) {
  const Traced* other = traced_in(value);
  if (other == nullptr) {
    Trace& trace = current("Traced");
    return variable.become(trace.hold(trace.value_of(value)));
  }
  const StepId original = other->variable_;
  Trace* trace = owner_of(*other);
  if (trace == nullptr) return variable.become(*other);  // a copy of what cannot be used is no mistake yet
  // In a loop, an earlier round may have assigned to the original.
  if (trace->untyped_.contains(original) && trace->tracer_.is_in_innermost_block(original))
    return make_unset(variable);
  variable.become(trace->hold(trace->load(*other)));
  trace->tables_.share_row(original, variable.variable_);
}

void Trace::assign(Traced& variable, const TracedArgument& value) {
  const Traced* other = traced_in(value);
  Trace* trace = owner_of(variable);
  if (trace != nullptr && trace->elements_.contains(variable.variable_)) {
    const Element& element = trace->elements_.at(variable.variable_);
    return trace->tracer_.store(element.array, trace->fitted(value, trace->tracer_.type_of(element.array)),
                                element.index);
  }
  const bool is_free = trace == nullptr || trace->tracer_.is_in_innermost_block(variable.variable_);
  const bool has_no_type = trace == nullptr || trace->untyped_.contains(variable.variable_) ||
                           trace->tables_.is_a_row(variable.variable_);
  if (is_free && (has_no_type || (other != nullptr && trace->tables_.is_a_row(other->variable_)))) {
    const StepId replaced = variable.variable_;
    make_anew(variable, value);
    if (trace != nullptr) trace->untyped_.erase(replaced);
    return;
  }

  Tracer& tracer = trace->tracer_;
  if (trace->tables_.is_a_row(variable.variable_)) {
    throw Error(
        "map: a loop or a branch cannot change which row a variable stands for. Keep the row's index "
        "instead");
  }
  const Scalar* number = number_in(value);
  const DType given = tracer.type_of(trace->value_of(value));
  trace->give_type(variable.variable_, given);
  const DType dtype = tracer.type_of(variable.variable_);
  if (!is_free) return tracer.store(variable.variable_, trace->fitted(value, dtype));
  const bool fits = number != nullptr ? can_hold_number(dtype, *number) : can_hold(dtype, given);
  variable.become(trace->hold(fits ? trace->fitted(value, dtype) : trace->value_of(value)));
}

std::optional<int64_t> Trace::integer_in(const TracedArgument& x) {
  const Scalar* number = number_in(x);
  if (number == nullptr || !is_integer(ArrayAccess::own_type(*number))) return std::nullopt;
  return ArrayAccess::value_as("map", *number, int64).integer;
}

StepId Trace::value_of(const TracedArgument& x) {
  if (const auto* array = std::get_if<Array>(&x.value_)) return tables_.only_element_of(*array);
  if (const Scalar* number = number_in(x)) {
    const DType own = ArrayAccess::own_type(*number);
    const DType dtype = own == int32 ? int64 : own;
    return number_as(*this, *number, dtype);
  }
  const Traced& value = *traced_in(x);
  of(value).tables_.require_a_number(value.variable_);
  return load(value);
}

StepId Trace::integer_of(std::string_view function, const TracedArgument& x) {
  const StepId value = value_of(x);
  if (is_integer(tracer_.type_of(value))) return value_as(*this, value, int64);
  throw Error(
      fmt::format("{}: needs an integer, but got {}. Use astype to convert it, or floor_divide in place of /",
                  function, name_of(tracer_.type_of(value))));
}

StepId Trace::truth_of(std::string_view function, const TracedArgument& x) {
  const StepId value = value_of(x);
  if (tracer_.type_of(value) == boolean) return value;
  throw Error(
      fmt::format("{}: the condition must be bool, but it is {}", function, name_of(tracer_.type_of(value))));
}

StepId Trace::fitted(const TracedArgument& x, DType dtype) {
  const Scalar* number = number_in(x);
  if (number != nullptr && can_hold_number(dtype, *number)) return number_as(*this, *number, dtype);
  const StepId value = value_of(x);
  const DType given = tracer_.type_of(value);
  if (!can_hold(dtype, given)) {
    throw Error(fmt::format(
        "map: cannot assign {0} to a variable that is {1} and cannot change its type here. Start it as "
        "{0} (`Traced total = 0.0` is float64), or convert the value with astype{2}",
        name_of(given), name_of(dtype),
        is_integer(dtype) && is_floating(given) ? ". To divide integers, use floor_divide" : ""));
  }
  return value_as(*this, value, dtype);
}

Traced::Traced() { Trace::make_unset(*this); }
Traced::Traced(const Traced& other) { assign(other); }
Traced::~Traced() { Trace::note_end_of(*this); }

void Traced::assign(const TracedArgument& value) { Trace::assign(*this, value); }

Traced& Traced::operator=(const Traced& other) & {
  if (this != &other) assign(other);
  return *this;
}

DType Traced::dtype() const {
  Trace& trace = Trace::of(*this);
  return trace.tracer().type_of(trace.value_of(*this));
}

}  // namespace shunt
