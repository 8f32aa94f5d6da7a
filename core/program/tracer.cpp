#include "core/program/tracer.hpp"

#include "core/program/passes.hpp"

namespace shunt {

StepId Tracer::add(shunt_opcode opcode, DType dtype, StepId first, StepId second, StepId third) {
  steps_.push_back({opcode, static_cast<shunt_dtype>(dtype), {first, second, third}});
  blocks_.push_back(innermost());
  return static_cast<StepId>(steps_.size()) - 1;
}

StepId Tracer::cast(StepId value, DType dtype) {
  return type_of(value) == dtype ? value : add(SHUNT_OP_CAST, dtype, value);
}

void Tracer::store(StepId variable, StepId value, StepId index) {
  add(SHUNT_OP_STORE, type_of(variable), variable, value, index);
}

void Tracer::copy(StepId to, StepId from) {
  const int32_t length = at(from).operands[1];
  const auto copy_at = [&](StepId index) { store(to, load(from, index), index); };
  if (length <= longest_array_to_split) {
    for (int32_t index = 0; index < length; ++index) copy_at(literal(int32, index));
    return;
  }
  copy_at(begin_loop(literal(int32, length)));
  end();
}

void Tracer::retype(StepId variable, DType dtype) {
  for (const StepId step : {variable, at(variable).operands[0]})
    steps_[index_of(step)].dtype = static_cast<shunt_dtype>(dtype);
}

StepId Tracer::begin_loop(StepId count, shunt_loop_kind kind) {
  return open_.emplace_back(apply(SHUNT_OP_LOOP, count, kind));
}

StepId Tracer::begin_if(StepId condition) { return open_.emplace_back(apply(SHUNT_OP_IF, condition)); }

void Tracer::end() {
  add(SHUNT_OP_END, boolean);
  open_.pop_back();
}

void Tracer::drop_steps_from(StepId first) {
  for (shunt_step& step : std::span(steps_).subspan(index_of(first))) {
    if (step.opcode != SHUNT_OP_SCALAR) step = unused_step;
  }
}

StepId Tracer::report(StepId code) {
  const StepId before = load(mistakes_);
  const StepId count = add(SHUNT_OP_STORE, int32, mistakes_, apply(SHUNT_OP_ADD, before, literal(int32, 1)));
  apply(SHUNT_OP_REPORT, code);
  has_reports_ = true;
  return count;
}

StepId Tracer::unless_reported(StepId condition) {
  const StepId count = load(mistakes_);
  const StepId both = apply(SHUNT_OP_AND, condition, add(SHUNT_OP_EQUAL, boolean, count, literal(int32, 0)));
  if (!has_reports_) needless_tests_.push_back(both);
  return both;
}

bool Tracer::is_visible(StepId step) const {
  const StepId block = blocks_[index_of(step)];
  return block == none || std::ranges::find(open_, block) != open_.end();
}

// Only now is it known whether a variable on the way from a promise to a guard is ever changed.
void Tracer::drop_needless_guards() {
  std::vector<bool> changes(steps_.size());
  for (const shunt_step& step : steps_) {
    if (step.opcode == SHUNT_OP_STORE) changes[index_of(step.operands[0])] = true;
  }
  for (const auto& [count, safe, extent] : guards_) {
    const StepId index = at(safe).operands[2];
    StepId origin = index;
    while (at(origin).opcode == SHUNT_OP_LOAD && !changes[index_of(at(origin).operands[0])])
      origin = at(at(origin).operands[0]).operands[0];
    const auto promised = ends_.find(origin);
    if (promised == ends_.end() || promised->second > extent) continue;
    steps_[index_of(count)] = steps_[index_of(count + 1)] = unused_step;
    steps_[index_of(safe)] = {SHUNT_OP_RESULT, SHUNT_INT64, {index, none, none}};
  }
}

Body Tracer::finish(std::vector<StepId> results) && {
  drop_needless_guards();
  for (const StepId test : needless_tests_)
    steps_[index_of(test)] = {SHUNT_OP_RESULT, SHUNT_BOOL, {at(test).operands[0], none, none}};
  Body body = pruned(tidied({std::move(steps_), std::move(results)}));
  mark_loops_of_sums(body);
  return body;
}

}  // namespace shunt
