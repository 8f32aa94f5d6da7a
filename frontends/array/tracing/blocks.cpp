#include "frontends/array/tracing/blocks.hpp"

#include <execinfo.h>
#include <fmt/core.h>

#include <ranges>
#include <shunt/error.hpp>
#include <shunt/random.hpp>

#include "core/program/comparison.hpp"
#include "frontends/array/tracing/trace.hpp"

namespace shunt {
namespace {

std::vector<void*> call_stack() {
  constexpr int most_frames = 64;
  std::vector<void*> frames(most_frames);
  frames.resize(static_cast<size_t>(backtrace(frames.data(), most_frames)));
  return frames;
}

}  // namespace

Blocks::Blocks(Trace& trace, Outline& outline, Purpose purpose)
    : trace_(trace), outline_(outline), purpose_(purpose), open_{{&outline.lambda()}} {}

Outline::Block& Blocks::next_block(uint64_t site, bool is_optional) {
  Pass& outer = open_.back();
  return outline_.inner(*outer.block, outer.inner_blocks++, site, is_optional);
}

// A loop that every element enters is not skipped, so what follows may rely on what its body has set up.
StepId Blocks::begin_loop(StepId count, shunt_loop_kind kind, RoundCount rounds,
                          const std::source_location& place) {
  const uint64_t site = (uint64_t{place.line()} << 32) + place.column() + 1;
  Outline::Block& block = next_block(site, rounds.least == 0);
  block.most_rounds = rounds.most;
  return begin({.block = &block,
                .opening = trace_.tracer().begin_loop(count, kind),
                .is_loop = true,
                .rounds_left = rounds.most,
                .function = place.function_name()},
               rounds.most != 1);
}

// Where the branches of an unrolled loop share a check, a second pass shows what each leaves to the next.
StepId Blocks::begin_branch(StepId condition, uint64_t site) {
  Outline::Block& block = next_block(site, true);
  return begin({.block = &block, .opening = trace_.tracer().begin_if(condition)},
               outline_.runs_several_of_one_site());
}

StepId Blocks::begin(Pass pass, bool may_repeat) {
  if (purpose_ != Purpose::check) {
    pass.unset_before = trace_.unset_variables();
  } else if (outline_.runs(*pass.block)) {
    pass.repeats = may_repeat && outline_.is_under_test(*pass.block) && open_passes_are_alike();
    pass.skips_before = skips_;
  } else {
    skip(pass);
    return Tracer::none;
  }
  return open_.emplace_back(std::move(pass)).opening;
}

void Blocks::skip(const Pass& pass) {
  trace_.tracer().end();
  ++skips_;
  StepId second_pass = Tracer::none;  // the innermost
  for (const Pass& each : open_) {
    if (each.first_opening >= 0) second_pass = each.opening;
  }
  if (second_pass == Tracer::none) skipped_.push_back(pass.opening);
  if (pass.block->types.empty()) return;
  // Variables from before a second pass got their types in the first.
  const std::vector<StepId> unset = trace_.unset_variables();
  for (const auto& [position, dtype] : pass.block->types) {
    if (position < unset.size() && unset[position] > second_pass) trace_.give_type(unset[position], dtype);
  }
}

// A body at depth d then runs 2d times. That does not double with each level, and is even, so that swaps end
// otherwise than in the kernel's one pass.
bool Blocks::open_passes_are_alike() const {
  const auto is_in_pass = [&](bool second) {
    return std::ranges::any_of(
        open_, [&](const Pass& each) { return each.repeats && (each.first_opening >= 0) == second; });
  };
  return !is_in_pass(false) || !is_in_pass(true);
}

void Blocks::require_innermost(StepId block) const {
  if (open_.back().opening != block) throw Error(Trace::left_early);
}

StepId Blocks::end(StepId block) {
  require_innermost(block);
  trace_.require_outer_variables();
  Tracer& tracer = trace_.tracer();
  tracer.end();
  Pass& ended = open_.back();
  const bool goes_on = purpose_ == Purpose::every_round && has_another_round(ended);
  if (ended.first_opening >= 0) {
    passes_differ_ =
        passes_differ_ ||
        !trace_.reads_the_same(match_blocks(trace_.listing(), ended.first_opening, ended.opening), trace_);
    tracer.drop_steps_from(ended.opening);
  } else if (ended.repeats) {
    return begin_next_pass(ended);
  } else if (purpose_ != Purpose::check) {
    ended.block->types = trace_.types_given_to(ended.unset_before);
  }
  if (goes_on && !passes_differ_) return begin_next_pass(ended);
  open_.pop_back();
  return Tracer::none;
}

// An array that a body makes anew in each round stays in memory until the check ends.
size_t Blocks::steps_kept() {
  constexpr double bytes_like_a_step = 128;
  for (const std::vector<NodePtr>& tables = trace_.tables().nodes; tables_counted_ < tables.size();
       ++tables_counted_)
    steps_for_tables_ += static_cast<size_t>(tables[tables_counted_]->bytes() / bytes_like_a_step);
  return trace_.tracer().size() + steps_for_tables_ - steps_dropped_;
}

// A loop is charged for its own later passes, and not for those of the loops inside it.
bool Blocks::has_another_round(Pass& ended) {
  constexpr Seconds longest = 1;  // for a body that evaluates arrays, or does other work of its own
  if (ended.first_opening >= 0) {
    const size_t steps = steps_kept() - ended.steps_before;
    ended.block->repeated_steps += steps;
    steps_dropped_ += steps;
    const Seconds seconds = seconds_not_charged() - ended.seconds_before;
    ended.block->repeated_seconds += seconds;
    seconds_charged_ += seconds;
  }
  return --ended.rounds_left > 0 && outline_.has_steps_left(*ended.block) &&
         ended.block->repeated_seconds < longest;
}

StepId Blocks::begin_next_pass(Pass& pass) {
  Tracer& tracer = trace_.tracer();
  if (pass.first_opening < 0) pass.first_opening = pass.opening;
  const shunt_step opening = tracer.steps()[static_cast<size_t>(pass.first_opening)];
  has_repeated_ = true;
  if (pass.is_loop) pass.block->has_repeated = true;
  if (pass.skips_before == skips_) pass.block->has_repeated_whole = true;
  pass.inner_blocks = pass.draws = 0;
  pass.steps_before = steps_kept();
  pass.seconds_before = seconds_not_charged();
  pass.tick = detail::tick();
  pass.opening = pass.is_loop ? tracer.begin_loop(opening.operands[0], opening.operands[1])
                              : tracer.begin_if(opening.operands[0]);
  return pass.opening;
}

uint64_t Blocks::stand_in_draw(uint64_t generator_made) {
  const auto later_rounds = std::ranges::count_if(
      open_, [&](const Pass& each) { return each.is_loop && each.tick > generator_made; });
  return (static_cast<uint64_t>(later_rounds) << 56) + (open_.back().block->number << 32) +
         open_.back().draws++;
}

// Only a C++ loop brings the traced loop's own function back to a line. Another function may just have been
// called twice, and then its callers differ.
void Blocks::check_break(const std::source_location& place) {
  const auto innermost_first = std::views::reverse(open_);
  const auto loop = std::ranges::find_if(innermost_first, &Pass::is_loop);
  if (loop == innermost_first.end())
    throw Error("break_if: there is no range or While loop to leave. It cannot leave a C++ loop");
  loop->block->has_a_break = true;
  if (purpose_ != Purpose::kernel) return;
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

}  // namespace shunt
