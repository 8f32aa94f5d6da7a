#include "frontends/array/tracing/trace.hpp"

#include <fmt/core.h>

#include <atomic>
#include <shunt/error.hpp>

#include "core/graph/map_call.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt {
namespace {

thread_local Trace* innermost_trace = nullptr;
std::atomic<uint64_t> traces_made = 0;

// A report has the number of its complaint in its low bits, and the value in the rest.
constexpr int32_t complaint_bits = 16;
constexpr int32_t value_bits = 46;

void check_local_memory(const Body& body) {
  static_assert(LocalArray::most_elements == Body::most_array_elements);
  if (body.array_elements() <= Body::most_array_elements) return;
  throw Error(fmt::format(
      "map: its local arrays have {} elements in all, and the most is {}. A copy counts too, such as "
      "one in a pair of results",
      body.array_elements(), Body::most_array_elements));
}

}  // namespace

Trace::Trace(std::span<const Array> arrays, Outline& outline, Purpose purpose)
    : id_(++traces_made),
      purpose_(purpose),
      outer_(innermost_trace),
      arrays_(arrays),
      blocks_(*this, outline, purpose) {
  for (const Array& array : arrays) shape_ = broadcast_shapes("map", shape_, array.shape());
  check_shape("map", shape_);
}

void Trace::record(const std::function<void(detail::Mapping&)>& lambda) {
  detail::Mapping mapping(*this);
  innermost_trace = this;
  try {
    lambda(mapping);
  } catch (...) {
    innermost_trace = outer_;
    throw;
  }
  innermost_trace = outer_;
}

Trace* Trace::innermost() { return innermost_trace; }

Trace& Trace::current(std::string_view function) {
  if (innermost_trace != nullptr) return *innermost_trace;
  throw Error(fmt::format("{}: works only inside the lambda of a map", function));
}

StepId Trace::input(const Expression& x) {
  inputs_.push_back(expression::broadcast(x, shape_).node);
  return tracer_.add(SHUNT_OP_INPUT, x.dtype(), static_cast<int32_t>(inputs_.size()) - 1);
}

// A step that is made again in each block becomes one when the body is tidied.
StepId Trace::position(const Strides& strides) {
  const auto [found, is_new] = positions_.try_emplace({strides.begin(), strides.end()}, inputs_.size());
  if (is_new) inputs_.push_back(expression::positions(shape_, {strides}).node);
  return tracer_.add(SHUNT_OP_INPUT, int64, found->second);
}

StepId Trace::scalar(DType dtype, shunt_scalar value) {
  scalars_.push_back(value);
  return tracer_.add(SHUNT_OP_SCALAR, dtype, static_cast<int32_t>(scalars_.size()) - 1);
}

bool Trace::agrees_with(const Trace& other) const {
  return reads_the_same(match_listings(listing(), blocks_.skipped(), other.listing()), other);
}

// The arguments are the first inputs of every call. Positions follow in the order of their first use.
bool Trace::reads_the_same(const std::optional<Match>& match, const Trace& other) const {
  const auto are_equal_inputs = [&](std::pair<int32_t, int32_t> pair) {
    for (const auto& [strides, input] : positions_) {
      if (input != pair.first) continue;
      const auto found = other.positions_.find(strides);
      return found != other.positions_.end() && found->second == pair.second;
    }
    return pair.first == pair.second;
  };
  const auto are_equal_tables = [&](std::pair<int32_t, int32_t> pair) {
    return Tables::are_equal(tables_.nodes[static_cast<size_t>(pair.first)],
                             other.tables_.nodes[static_cast<size_t>(pair.second)]);
  };
  return match && std::ranges::all_of(match->inputs, are_equal_inputs) &&
         std::ranges::all_of(match->tables, are_equal_tables);
}

std::optional<uint64_t> Trace::stand_in_draw(uint64_t generator_made) {
  Trace* trace = innermost_trace;
  while (trace != nullptr && trace->purpose_ == Purpose::kernel) trace = trace->outer_;
  if (trace == nullptr) return std::nullopt;
  trace->has_drawn_ = trace->has_drawn_an_array_ = true;
  return trace->blocks_.stand_in_draw(generator_made);
}

bool Trace::takes_a_draw() {
  has_drawn_ = true;
  return purpose_ == Purpose::kernel;
}

void Trace::require_outer_variables() const {
  if (lost_an_outer_variable_) {
    throw Error(
        "map: a Traced was destroyed in a loop or a branch that began after it was made, as when a "
        "std::vector "
        "of them is replaced or resized. Assign to each element, or use std::array or LocalArray");
  }
}

std::vector<StepId> Trace::rounds() {
  std::vector<StepId> loops = tracer_.open_blocks();
  std::erase_if(loops, [&](StepId block) { return tracer_.type_of(block) == boolean; });
  return loops;
}

StepId Trace::code_for(StepId value, Complaint complaint) {
  complaints_.push_back(std::move(complaint));
  const auto number = [&](int32_t literal) { return tracer_.literal(int64, literal); };
  const StepId most = tracer_.apply(SHUNT_OP_SHIFT_LEFT, number(1), number(value_bits));
  const StepId bounded = tracer_.apply(SHUNT_OP_MAXIMUM, tracer_.apply(SHUNT_OP_MINIMUM, value, most),
                                       tracer_.apply(SHUNT_OP_NEGATIVE, most));
  return tracer_.apply(SHUNT_OP_ADD, tracer_.apply(SHUNT_OP_MULTIPLY, bounded, number(1 << complaint_bits)),
                       number(static_cast<int32_t>(complaints_.size())));
}

void Trace::report_if(StepId condition, StepId value, Complaint complaint) {
  tracer_.begin_if(condition);
  tracer_.report(code_for(value, std::move(complaint)));
  tracer_.end();
}

// A kernel has room for only so many arguments.
void Trace::move_excess_scalars_to_tables(Body& body) {
  constexpr int most_arguments = 48;
  if (std::ranges::count(body.steps, SHUNT_OP_SCALAR, &shunt_step::opcode) <= most_arguments) return;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  const auto first_table = static_cast<int32_t>(tables_.nodes.size());
  Body next;
  const auto append = [&](shunt_opcode opcode, DType dtype, int32_t first, int32_t second = -1) {
    next.steps.push_back({opcode, static_cast<shunt_dtype>(dtype), {first, second, -1}});
    return static_cast<StepId>(next.steps.size()) - 1;
  };
  const auto read_from = [&]<class T>(std::vector<T>& table, int32_t which, auto value, DType dtype) {
    const StepId position = append(SHUNT_OP_LITERAL, int64, static_cast<int32_t>(table.size()));
    table.push_back(static_cast<T>(value));
    const StepId read = append(SHUNT_OP_GATHER, dtype_of<T>(), position, first_table + which);
    return dtype == dtype_of<T>() ? read : append(SHUNT_OP_CAST, dtype, read);
  };
  int kept = 0;
  next.results = body.transfer([&](const shunt_step& step) {
    if (step.opcode != SHUNT_OP_SCALAR || kept++ < most_arguments) {
      next.steps.push_back(step);
      return static_cast<StepId>(next.steps.size()) - 1;
    }
    const shunt_scalar value = scalars_[static_cast<size_t>(step.operands[0])];
    const auto dtype = static_cast<DType>(step.dtype);
    if (!is_inexact(dtype)) return read_from(integers, 2, value.integer, dtype);
    return real_type_of(dtype) == float64 ? read_from(doubles, 1, value.real, dtype)
                                          : read_from(floats, 0, rounded_to(dtype, value.real), dtype);
  });
  for (const Array& table : {asarray(floats), asarray(doubles), asarray(integers)})
    tables_.nodes.push_back(unwrap(table).node);
  body = std::move(next);
}

std::vector<Array> Trace::finish() {
  if (!tracer_.open_blocks().empty()) throw Error(left_early);
  MapCall call{std::move(tracer_).finish(results_)};
  check_local_memory(call.body);
  move_excess_scalars_to_tables(call.body);
  call.scalars = scalars_;
  call.report = std::make_shared<const Check>(
      Check{0, [complaints = std::move(complaints_)](int64_t code) {
              const int64_t value = code >> complaint_bits;
              const std::string text =
                  complaints.at(static_cast<size_t>(code & ((1 << complaint_bits) - 1)) - 1)(value);
              return std::abs(value) < int64_t{1} << value_bits
                         ? text
                         : text + ". The number was further from 0 than that";
            }});
  std::vector<Array> arrays;
  for (Expression& result : expression::map(std::move(call), shape_, inputs_, tables_.nodes))
    arrays.push_back(wrap(std::move(result)));
  return arrays;
}

namespace detail {

Traced Mapping::argument(size_t index) { return trace_->hold(trace_->input(unwrap(trace_->arrays_[index]))); }

void Mapping::add_result(const Traced& value) {
  if (!trace_->tracer().open_blocks().empty()) throw Error(Trace::left_early);
  trace_->add_result(trace_->value_of(value));
}

// A result stays in memory, so a short array is copied to one, and may itself be split into variables.
void Mapping::add_result(const LocalArray& values) {
  Trace& trace = Trace::of(values);
  trace.add_result(values.size() > Tracer::longest_array_to_split ? Trace::variable_of(values)
                                                                  : Trace::variable_of(LocalArray(values)));
}

}  // namespace detail
}  // namespace shunt
