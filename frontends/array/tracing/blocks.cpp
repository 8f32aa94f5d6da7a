#include "frontends/array/tracing/blocks.hpp"

#include <execinfo.h>
#include <fmt/core.h>

#include <ranges>
#include <shunt/error.hpp>

#include "core/bodies/comparison.hpp"
#include "core/snapshot.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/tracing/trace.hpp"

namespace shunt {
namespace {

std::vector<void*> call_stack() {
  constexpr int most_frames = 64;
  std::vector<void*> frames(most_frames);
  frames.resize(static_cast<size_t>(backtrace(frames.data(), most_frames)));
  return frames;
}

// A body may make an array anew in each pass. Only if the two graphs differ does anything have to be
// computed.
bool are_equal_tables(const NodePtr& one, const NodePtr& other) {
  if (one->elements() != other->elements()) return false;
  if (const Snapshot both = take_snapshot(std::array{one, other}); both.roots[0] == both.roots[1])
    return true;
  const Array a = ArrayAccess::wrap_lazily({one, {one->elements()}});
  const Array b = ArrayAccess::wrap_lazily({other, {other->elements()}});
  return all((a == b) | (isnan(a) & isnan(b))).item<bool>();
}

}  // namespace

// Nothing has a second pass within another's, or the time would double with each level.
StepId Blocks::begin_loop(StepId count, shunt_loop_kind kind, bool may_repeat,
                          const std::source_location& place) {
  const bool needs_second_pass = may_repeat && !is_in_second_pass();
  open_.push_back({trace_.tracer().begin_loop(count, kind), true, needs_second_pass,
                   trace_.complaints().size(), place.function_name()});
  return open_.back().opening;
}

// In a loop's first pass, a second swap would undo the first, and hide it from the loop's check. In the
// loop's second pass, it makes a plain change show in the steps after the branch too.
StepId Blocks::begin_branch(StepId condition) {
  const bool needs_second_pass = open_.empty() || (open_.back().is_loop && open_.back().first_opening >= 0);
  open_.push_back(
      {trace_.tracer().begin_if(condition), false, needs_second_pass, trace_.complaints().size()});
  return open_.back().opening;
}

void Blocks::require_innermost(StepId block) const {
  if (open_.empty() || open_.back().opening != block) throw Error(Trace::left_early);
}

StepId Blocks::end(StepId block) {
  require_innermost(block);
  trace_.require_outer_variables();
  Tracer& tracer = trace_.tracer();
  tracer.end();
  Block& ended = open_.back();
  if (ended.first_opening >= 0) {
    require_equal_passes(ended);
    tracer.drop_steps_from(ended.opening);
    dropped_steps_ = ended.dropped_before + tracer.size() - static_cast<size_t>(ended.opening);
    trace_.complaints() = std::move(ended.first_complaints);
  } else if (ended.needs_second_pass) {
    return begin_second_pass(ended);
  }
  open_.pop_back();
  return Tracer::none;
}

// Steps hold the numbers of their complaints, so the second pass makes its own in the place of the first's.
StepId Blocks::begin_second_pass(Block& block) {
  Tracer& tracer = trace_.tracer();
  block.first_complaints = trace_.complaints();
  trace_.complaints().resize(block.complaints_before);
  block.dropped_before = dropped_steps_;
  const shunt_step opening = tracer.steps()[static_cast<size_t>(block.opening)];
  block.first_opening = block.opening;
  block.opening = block.is_loop ? tracer.begin_loop(opening.operands[0], opening.operands[1])
                                : tracer.begin_if(opening.operands[0]);
  return block.opening;
}

void Blocks::require_equal_passes(const Block& block) {
  const auto tables =
      match_blocks(trace_.tracer().steps(), trace_.scalars(), block.first_opening, block.opening);
  const auto are_equal = [&nodes = trace_.tables().nodes](std::pair<int32_t, int32_t> pair) {
    return are_equal_tables(nodes[static_cast<size_t>(pair.first)], nodes[static_cast<size_t>(pair.second)]);
  };
  // A branch runs at most once, so it may draw a random array.
  if (tables && (!block.is_loop || std::ranges::all_of(*tables, are_equal))) return;
  throw Error(fmt::format(
      "map: plain C++ state changes inside a {}: a number, a pointer, an Array, or vectors that are swapped. "
      "Only traced values can differ between {}. Make a number Traced, and keep other state in "
      "std::array<Traced, N> or LocalArray",
      block.is_loop ? "range or While loop" : "when", block.is_loop ? "rounds" : "elements"));
}

// Only a C++ loop brings the traced loop's own function back to a line. Another function may just have been
// called twice, and then its callers differ.
void Blocks::check_break(const std::source_location& place) {
  const auto innermost_first = std::views::reverse(open_);
  const auto loop = std::ranges::find_if(innermost_first, &Block::is_loop);
  if (loop == innermost_first.end())
    throw Error("break_if: there is no range or While loop to leave. It cannot leave a C++ loop");
  if (is_in_second_pass()) return;
  const std::vector<void*> stack =
      loop->function == place.function_name() ? std::vector<void*>{} : call_stack();
  auto& earlier = loop->breaks[{place.file_name(), place.line(), place.column()}];
  if (std::ranges::find(earlier, stack) != earlier.end()) {
    throw Error(
        fmt::format("break_if: the one at {}:{} stands in a C++ loop, which it cannot leave. Write that loop "
                    "with range. To "
                    "leave the outer loop, set a Traced flag, and call break_if after the C++ loop",
                    place.file_name(), place.line()));
  }
  earlier.push_back(stack);
}

bool Blocks::is_in_second_pass() const {
  return std::ranges::any_of(open_, [](const Block& block) { return block.first_opening >= 0; });
}

}  // namespace shunt
