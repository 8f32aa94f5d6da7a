// Writes the lowering of an operation on many small matrices. Each element of the program is one matrix,
// which it keeps in local arrays.
#pragma once

#include "core/operations/fused.hpp"
#include "core/program/tracer.hpp"
#include "core/types/dtype.hpp"

namespace shunt {

/// A step, with operators that let a lowering read as the loop that it is. A number becomes a literal.
struct Term {
  [[nodiscard]] Term with(shunt_opcode opcode, Term other) const {
    return {tracer, tracer->apply(opcode, id, other.id)};
  }
  [[nodiscard]] Term like(int64_t number) const {
    return {tracer, tracer->literal(tracer->type_of(id), static_cast<int32_t>(number))};
  }
  [[nodiscard]] Term as(DType dtype) const { return {tracer, tracer->cast(id, dtype)}; }
  [[nodiscard]] Term through(shunt_opcode opcode) const { return {tracer, tracer->apply(opcode, id)}; }

  Term operator+(Term other) const { return with(SHUNT_OP_ADD, other); }
  Term operator-(Term other) const { return with(SHUNT_OP_SUBTRACT, other); }
  Term operator*(Term other) const { return with(SHUNT_OP_MULTIPLY, other); }
  Term operator/(Term other) const { return with(SHUNT_OP_DIVIDE, other); }
  Term operator+(int64_t number) const { return *this + like(number); }
  Term operator*(int64_t number) const { return *this * like(number); }
  Term operator>(Term other) const { return {tracer, tracer->add(SHUNT_OP_LESS, boolean, other.id, id)}; }

  // For a variable.
  Term operator*() const { return {tracer, tracer->load(id)}; }
  Term operator[](Term index) const { return {tracer, tracer->load(id, index.id)}; }
  void set(Term value) const { tracer->store(id, value.id); }
  void set(Term index, Term value) const { tracer->store(id, value.id, index.id); }

  Tracer* tracer;
  StepId id;
};

/// The program for a batch of matrices, whose first axis is the batch and whose second has their order.
class MatrixProgram {
 public:
  explicit MatrixProgram(const Kernel& named) : named_(named), kernel_(program_for(named)) {
    kernel_.extents = {named.extents[0]};
    kernel_.reports = named.outputs.back().strides[0] == 0;  // `info` is one for the whole batch
    for (const Output& output : named.outputs)
      kernel_.outputs.push_back({{output.value, {output.strides[0]}}});
    for (const Operand& input : named.inputs) {
      kernel_.inputs.push_back({.value = input.value, .strides = {0}, .is_table = true});
      kernel_.counters.push_back({.strides = {input.strides[0]}, .offset = input.offset});
      kernel_.scalars.push_back({.integer = input.strides[input.axes[1]]});
    }
    kernel_.counters.push_back({.strides = {1}});
  }

  Term index(int64_t number) { return term(tracer_.literal(int32, static_cast<int32_t>(number))); }
  Term zero() { return term(tracer_.literal(named_.dtype, 0)); }
  Term variable(Term initial) { return term(tracer_.variable(initial.id)); }
  Term array(int64_t length) { return term(tracer_.variable(zero().id, static_cast<int32_t>(length))); }
  Term where(Term condition, Term if_true, Term if_false) {
    return term(
        tracer_.add(SHUNT_OP_WHERE, tracer_.type_of(if_true.id), condition.id, if_true.id, if_false.id));
  }

  Term read(int32_t input, Term row, Term column) {
    const Term position = term(tracer_.add(SHUNT_OP_COUNTER, int64, input)) +
                          (row.as(int64) * term(tracer_.add(SHUNT_OP_SCALAR, int64, input))) +
                          column.as(int64);
    return term(tracer_.add(SHUNT_OP_GATHER, named_.dtype, position.id, input));
  }

  template <class Round>
  void loop(Term count, const Round& round) {
    round(term(tracer_.begin_loop(count.id)));
    tracer_.end();
  }
  template <class Round>
  void loop(Term first, int64_t end, const Round& round) {
    loop(index(end) - first, [&](Term done) { round(first + done); });
  }

  template <class Then>
  void when(Term condition, const Then& then) {
    tracer_.begin_if(condition.id);
    then();
    tracer_.end();
  }
  /// Until `round` gives false, and at most so often.
  template <class Round>
  void repeat(int64_t most, const Round& round) {
    tracer_.begin_loop(index(most).id);
    const StepId goes_on = round().id;
    tracer_.apply(SHUNT_OP_BREAK, tracer_.add(SHUNT_OP_EQUAL, boolean, goes_on, tracer_.literal(boolean, 0)));
    tracer_.end();
  }

  /// Unless `pivot` is positive, reports this matrix and that row, and leaves the loop.
  void require_positive(Term pivot, Term row) {
    const StepId fails =
        tracer_.add(SHUNT_OP_EQUAL, boolean, (pivot > zero()).id, tracer_.literal(boolean, 0));
    tracer_.begin_if(fails);
    const Term matrix =
        term(tracer_.add(SHUNT_OP_COUNTER, int64, static_cast<int32_t>(named_.inputs.size())));
    tracer_.apply(SHUNT_OP_REPORT, ((matrix * named_.extents[1]) + row.as(int64) + 1).id);
    tracer_.apply(SHUNT_OP_BREAK, fails);
    tracer_.end();
  }

  std::shared_ptr<const Kernel> finish(std::vector<StepId> results) && {
    Body body = std::move(tracer_).finish(std::move(results));
    kernel_.steps = std::move(body.steps);
    for (const StepId result : body.results)
      kernel_.steps.push_back({SHUNT_OP_RESULT, static_cast<shunt_dtype>(named_.dtype), {result, -1, -1}});
    return std::make_shared<const Kernel>(std::move(kernel_));
  }

 private:
  Term term(StepId id) { return {&tracer_, id}; }

  const Kernel& named_;
  Kernel kernel_;
  Tracer tracer_;
};

}  // namespace shunt
