#include "frontends/array/tracing/checked_loops.hpp"

#include <algorithm>

#include "core/base/bounded_cache.hpp"

namespace shunt {
namespace {

BoundedCache<size_t, int64_t>& checked_rounds() {
  static auto* const rounds = new BoundedCache<size_t, int64_t>(size_t{1} << 16);
  return *rounds;
}

size_t key_of(size_t lambda, const Outline::Block& loop) {
  return (((lambda * 31) + loop.site) * 31) + loop.number;
}

}  // namespace

bool has_unchecked_rounds(const std::type_info& lambda, const Outline& outline) {
  const size_t type = lambda.hash_code();
  return std::ranges::any_of(outline.blocks(), [&](const Outline::Block& block) {
    return block.most_rounds > 1 &&
           block.most_rounds > checked_rounds().find(key_of(type, block)).value_or(0);
  });
}

// A loop that has used up its steps would get no further with more rounds.
void note_checked_rounds(const std::type_info& lambda, const Outline& outline) {
  const size_t type = lambda.hash_code();
  for (const Outline::Block& block : outline.blocks()) {
    if (block.most_rounds > 1) {
      checked_rounds().store(key_of(type, block),
                             outline.has_steps_left(block) ? block.most_rounds : INT64_MAX);
    }
  }
}

}  // namespace shunt
