#include <fmt/core.h>

#include <bit>
#include <shunt/error.hpp>

#include "core/types/integer_ranges.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/tracing/trace.hpp"

namespace shunt {
namespace {

// A device counts faster in 32 bits. Threads that share a loop may step a little past its end.
StepId count_step(Trace& trace, int64_t count) {
  constexpr int64_t most_in_32_bits = int64_t{1} << 30;
  return trace.scalar(count <= most_in_32_bits ? int32 : int64, {.integer = count});
}

int64_t rounds_between(int64_t start, int64_t stop, int64_t step) {
  return static_cast<int64_t>(std::min<uint64_t>(count_in_steps(start, stop, step), INT64_MAX));
}

Traced count_of(const TracedArgument* start, const TracedArgument& stop, int64_t step) {
  Trace& trace = Trace::current("range");
  if (step == 0) throw Error("range: the step cannot be 0");
  const std::optional<int64_t> first = start != nullptr ? Trace::integer_in(*start) : 0;
  if (const std::optional<int64_t> end = Trace::integer_in(stop); first && end)
    return trace.hold(count_step(trace, rounds_between(*first, *end, step)));
  Traced distance = trace.hold(trace.integer_of("range", stop));
  if (start != nullptr) distance -= trace.hold(trace.integer_of("range", *start));
  return step == 1 ? distance : -floor_divide(-distance, step);
}

}  // namespace

namespace detail {

CountedLoop::CountedLoop(const TracedArgument* start, const TracedArgument& stop, int64_t step,
                         std::source_location place)
    : count_(count_of(start, stop, step)), step_(step), place_(place) {
  Trace& trace = Trace::of(count_);
  if (start != nullptr) start_.emplace(trace.hold(trace.integer_of("range", *start)));
  const std::optional<int64_t> first = start != nullptr ? Trace::integer_in(*start) : 0;
  const std::optional<int64_t> end = Trace::integer_in(stop);
  if (!first || !end) return;
  rounds_ = rounds_between(*first, *end, step);
  if (step > 0 && *first >= 0) below_ = end;
  if (step < 0 && *end >= -1 && *first < INT64_MAX) below_ = *first + 1;
}

CountedLoop::Round CountedLoop::begin() const {
  Trace& trace = Trace::of(count_);
  return {this, trace.blocks().begin_loop(trace.value_of(count_), SHUNT_LOOP_PLAIN,
                                          rounds_ ? RoundCount{*rounds_, *rounds_} : RoundCount{}, place_)};
}

Traced CountedLoop::index_in(int32_t block) const {
  Trace& trace = Trace::of(count_);
  Tracer& tracer = trace.tracer();
  StepId index = tracer.cast(block, int64);
  if (step_ != 1) index = tracer.apply(SHUNT_OP_MULTIPLY, index, trace.integer(step_));
  if (start_) index = tracer.apply(SHUNT_OP_ADD, trace.value_of(*start_), index);
  if (below_) tracer.promise(index, *below_);
  return trace.hold(index);
}

int32_t begin_branch(const TracedArgument& condition, const void* site) {
  Trace& trace = Trace::current("when");
  return trace.blocks().begin_branch(trace.truth_of("when", condition), std::bit_cast<uintptr_t>(site));
}

int32_t end_pass(int32_t block) { return Trace::current("range").blocks().end(block); }

}  // namespace detail

While::While(int64_t bound, std::source_location place) : bound_(bound), place_(place) {
  if (bound < 0) throw Error(fmt::format("While: the bound is {}, but cannot be negative", bound));
}

void While::begin_body() const {
  Trace& trace = Trace::current("While");
  Tracer& tracer = trace.tracer();
  const StepId no = tracer.literal(boolean, 0);
  tracer.apply(SHUNT_OP_BREAK, tracer.apply(SHUNT_OP_EQUAL, tracer.load(goes_on_), no));
  tracer.store(goes_on_, no);  // for the elements that leave by break_if
  trace.begin_body();
}

// C++ asks before the body, and again after each pass through it.
bool While::operator()(const TracedArgument& condition) {
  Trace& trace = Trace::current("While");
  Tracer& tracer = trace.tracer();
  const StepId asked = trace.truth_of("While", condition);
  // After a bad read it could go on to its bound, and would then report that instead.
  const StepId holds = tracer.unless_reported(asked);
  if (block_ < 0) {
    goes_on_ = tracer.variable(holds);
    block_ =
        trace.blocks().begin_loop(count_step(trace, bound_), SHUNT_LOOP_BOUNDED, {.most = bound_}, place_);
  } else {
    trace.blocks().require_innermost(block_);
    tracer.store(goes_on_, holds);
    block_ = trace.blocks().end(block_);
  }
  if (block_ >= 0) {
    begin_body();
    return true;
  }
  trace.report_if(tracer.load(goes_on_), tracer.literal(int64, 0), [bound = bound_](int64_t /*nothing*/) {
    return fmt::format(
        "map: a While loop reached its bound of {} rounds, and its condition still held. Raise the bound, or "
        "to stop there quietly, write range with break_if",
        bound);
  });
  return false;
}

void break_if(const TracedArgument& condition, std::source_location place) {
  Trace& trace = Trace::current("break_if");
  trace.blocks().check_break(place);
  trace.tracer().apply(SHUNT_OP_BREAK, trace.truth_of("break_if", condition));
}

Traced element_index(std::optional<int64_t> axis) {
  Trace& trace = Trace::current("element_index");
  const Shape& shape = trace.shape();
  Strides strides = axis ? Strides(shape.size()) : dense_strides(shape);
  int64_t end = element_count(shape);
  if (axis) {
    const size_t along = axis_index("element_index", *axis, shape);
    strides[along] = 1;
    end = shape[along];
  }
  const StepId index = trace.position(strides);
  trace.tracer().promise(index, end);
  return trace.hold(index);
}

}  // namespace shunt
