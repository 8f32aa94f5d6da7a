#include "backends/cpu/index_runs.hpp"

#include <algorithm>
#include <cstdlib>

namespace shunt::cpu {
namespace {

// A block is short, so nothing that is computed from numbers below this overflows, but for products.
constexpr int64_t most_magnitude = int64_t{1} << 48;

/// Of `length` values that start at `first` and go in steps, how many from the start are as negative, or not,
/// as it.
int64_t length_with_one_sign(int64_t first, int64_t step, int64_t length) {
  if ((first < 0) == (first + (step * (length - 1)) < 0)) return length;
  return first < 0 ? (step - first - 1) / step : (first / -step) + 1;
}

}  // namespace

bool IndexRuns::can_follow(shunt_opcode opcode) {
  switch (opcode) {
    case SHUNT_OP_ADD:
    case SHUNT_OP_SUBTRACT:
    case SHUNT_OP_MULTIPLY:
    case SHUNT_OP_LESS:
    case SHUNT_OP_LESS_EQUAL:
    case SHUNT_OP_MINIMUM:
    case SHUNT_OP_MAXIMUM:
    case SHUNT_OP_AND:
    case SHUNT_OP_WHERE: return true;
    default: return false;
  }
}

bool IndexRuns::add(int64_t length, int64_t first, int64_t step) {
  const auto is_moderate = [](int64_t x) { return x > -most_magnitude && x < most_magnitude; };
  if (count_ == runs_.size() || !is_moderate(first) || !is_moderate(step)) {
    clear();
    return false;
  }
  const int64_t begin = count_ > 0 ? runs_[count_ - 1].end : 0;
  if (count_ > 0 && step == 0 && runs_[count_ - 1].step == 0 && runs_[count_ - 1].first == first) {
    runs_[count_ - 1].end += length;
  } else {
    runs_[count_++] = {begin + length, first, step};
  }
  return true;
}

void IndexRuns::follow(shunt_opcode opcode, int64_t block_end,
                       const std::array<const IndexRuns*, 3>& operands) {
  clear();
  if (std::ranges::any_of(operands, [](const IndexRuns* each) { return each->count_ == 0; })) return;
  std::array<const Run*, 3> runs{};
  std::array<int64_t, 3> begins{};
  for (size_t i = 0; i < 3; ++i) runs[i] = operands[i]->runs_.data();
  for (int64_t at = 0; at < block_end;) {
    int64_t end = block_end;
    std::array<Line, 3> lines;
    for (size_t i = 0; i < 3; ++i) {
      if (runs[i]->end == at) begins[i] = runs[i]++->end;
      end = std::min(end, runs[i]->end);
      lines[i] = {runs[i]->first + (runs[i]->step * (at - begins[i])), runs[i]->step};
    }
    if (!add_result(opcode, end - at, lines)) return clear();
    at = end;
  }
}

bool IndexRuns::add_result(shunt_opcode opcode, int64_t length, const std::array<Line, 3>& operands) {
  const auto& [x, y, z] = operands;
  Line product{};
  switch (opcode) {
    case SHUNT_OP_ADD: return add(length, x.first + y.first, x.step + y.step);
    case SHUNT_OP_SUBTRACT: return add(length, x.first - y.first, x.step - y.step);
    case SHUNT_OP_MULTIPLY:
      return (x.step == 0 || y.step == 0) && !__builtin_mul_overflow(x.first, y.first, &product.first) &&
             !__builtin_mul_overflow(x.step + y.step, y.step == 0 ? y.first : x.first, &product.step) &&
             add(length, product.first, product.step);
    case SHUNT_OP_AND: return x.step == 0 && y.step == 0 && add(length, x.first & y.first, 0);
    case SHUNT_OP_WHERE: return x.first != 0 ? add(length, y.first, y.step) : add(length, z.first, z.step);
    default: break;
  }
  // The rest compare, and the answer changes at most once.
  const int64_t difference = x.first - y.first - (opcode == SHUNT_OP_LESS_EQUAL ? 1 : 0);
  const int64_t change = length_with_one_sign(difference, x.step - y.step, length);
  const auto add_part = [&](int64_t begin, int64_t end, bool is_less) {
    if (opcode == SHUNT_OP_LESS || opcode == SHUNT_OP_LESS_EQUAL) return add(end - begin, is_less ? 1 : 0, 0);
    const Line& chosen = is_less == (opcode == SHUNT_OP_MINIMUM) ? x : y;
    return add(end - begin, chosen.first + (chosen.step * begin), chosen.step);
  };
  return add_part(0, change, difference < 0) &&
         (change == length || add_part(change, length, difference >= 0));
}

void IndexRuns::write(void* block, shunt_dtype dtype) const {
  int64_t begin = 0;
  for (const auto [end, first, step] : runs()) {
    if (dtype == SHUNT_BOOL) {
      std::fill(static_cast<uint8_t*>(block) + begin, static_cast<uint8_t*>(block) + end, first);
    } else {
      for (int64_t i = begin, value = first; i < end; ++i, value += step)
        static_cast<int64_t*>(block)[i] = value;
    }
    begin = end;
  }
}

}  // namespace shunt::cpu
