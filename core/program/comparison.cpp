#include "core/program/comparison.hpp"

#include <bit>

#include "core/program/tracer.hpp"

namespace shunt {
namespace {

bool is_an_effect(shunt_opcode opcode) {
  return opens_a_block(opcode) || opcode == SHUNT_OP_END || opcode == SHUNT_OP_STORE ||
         opcode == SHUNT_OP_BREAK || opcode == SHUNT_OP_REPORT;
}

/// The steps from `begin` to just before `end`. Those before them are common to both sides.
class Side {
 public:
  struct Note {
    StepId partner = Tracer::none;
    int32_t effects_before = 0;
  };

  Side(const Listing& listing, StepId begin, StepId end)
      : listing_(listing), begin_(begin), end_(end), next_(begin), notes_(static_cast<size_t>(end - begin)) {}

  /// `none` after the last.
  StepId next_effect() {
    while (next_ < end_) {
      const StepId id = next_++;
      note_on(id).effects_before = effects_;
      if (!is_an_effect(step(id).opcode)) continue;
      ++effects_;
      return id;
    }
    return Tracer::none;
  }
  void go_to_end_of(StepId opening) { next_ = shunt_end_of_block(listing_.steps.data(), opening); }

  [[nodiscard]] bool is_common(StepId id) const { return id < begin_; }
  [[nodiscard]] const shunt_step& step(StepId id) const { return listing_.steps[static_cast<size_t>(id)]; }
  [[nodiscard]] int64_t bits_of(const shunt_step& scalar) const {
    return std::bit_cast<int64_t>(listing_.scalars[static_cast<size_t>(scalar.operands[0])]);
  }
  Note& note_on(StepId id) { return notes_[static_cast<size_t>(id - begin_)]; }

 private:
  Listing listing_;
  StepId begin_;
  StepId end_;
  StepId next_;
  int32_t effects_ = 0;
  std::vector<Note> notes_;
};

/// Pairs the effects in their order, and follows each pair back through its operands.
class Matcher {
 public:
  Matcher(Side one, Side other) : one_(std::move(one)), other_(std::move(other)) {}

  bool match_effects(std::span<const StepId> skipped) {
    for (;;) {
      const StepId one = one_.next_effect();
      const StepId other = other_.next_effect();
      if (one == Tracer::none || other == Tracer::none) return one == other;
      if (!match(one, other)) return false;
      if (std::ranges::binary_search(skipped, one)) other_.go_to_end_of(other);
    }
  }

  bool match(StepId one, StepId other) {
    pending_.emplace_back(one, other);
    while (!pending_.empty()) {
      const auto [a, b] = pending_.back();
      pending_.pop_back();
      if (!match_alone(a, b)) return false;
    }
    return true;
  }

  Match found;

 private:
  bool match_alone(StepId one, StepId other) {
    const shunt_step& a = one_.step(one);
    const shunt_step& b = other_.step(other);
    if (a.opcode != b.opcode || a.dtype != b.dtype) return false;
    if (a.opcode == SHUNT_OP_LITERAL) return a.operands[0] == b.operands[0];
    if (a.opcode == SHUNT_OP_SCALAR) return one_.bits_of(a) == other_.bits_of(b);
    if (one_.is_common(one) || other_.is_common(other)) return one == other;
    Side::Note& on_a = one_.note_on(one);
    Side::Note& on_b = other_.note_on(other);
    if (on_a.partner != Tracer::none || on_b.partner != Tracer::none) return on_a.partner == other;
    on_a.partner = other;
    on_b.partner = one;
    if (a.opcode == SHUNT_OP_LOAD && on_a.effects_before != on_b.effects_before) return false;
    if (shunt_is_a_draw(a.opcode) != 0 || a.opcode == SHUNT_OP_REPORT) return true;

    const int steps_read = shunt_steps_read(&a);
    if (steps_read != shunt_steps_read(&b)) return false;
    for (int i = 0; i < steps_read; ++i) pending_.emplace_back(a.operands[i], b.operands[i]);
    switch (a.opcode) {
      case SHUNT_OP_INPUT: found.inputs.emplace(a.operands[0], b.operands[0]); return true;
      case SHUNT_OP_GATHER: found.tables.emplace(a.operands[1], b.operands[1]); return true;
      default: return std::equal(a.operands + steps_read, std::end(a.operands), b.operands + steps_read);
    }
  }

  Side one_;
  Side other_;
  std::vector<std::pair<StepId, StepId>> pending_;
};

}  // namespace

std::optional<Match> match_blocks(const Listing& listing, StepId first, StepId second) {
  const auto block_at = [&](StepId opening) {
    return Side(listing, opening, shunt_end_of_block(listing.steps.data(), opening) + 1);
  };
  Matcher matcher(block_at(first), block_at(second));
  if (!matcher.match_effects({})) return std::nullopt;
  return std::move(matcher.found);
}

std::optional<Match> match_listings(const Listing& partial, std::span<const StepId> skipped,
                                    const Listing& whole) {
  const auto all_of = [](const Listing& each) {
    return Side(each, 0, static_cast<StepId>(each.steps.size()));
  };
  Matcher matcher(all_of(partial), all_of(whole));
  const auto match = [&](StepId one, StepId other) { return matcher.match(one, other); };
  if (!matcher.match_effects(skipped) || !std::ranges::equal(partial.results, whole.results, match))
    return std::nullopt;
  return std::move(matcher.found);
}

}  // namespace shunt
