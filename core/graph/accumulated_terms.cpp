#include "core/graph/accumulated_terms.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace shunt {
namespace {

bool lies_under(const AccumulatedTerms& one, const AccumulatedTerms& other) {
  return one.bytes != other.bytes ? one.bytes > other.bytes : one.latest < other.latest;
}

}  // namespace

AccumulatedTerms AccumulatedTerms::of(double bytes) {
  // The limit on a graph's depth bounds the memory of smaller ones.
  constexpr double least_term_bytes = 1 << 20;
  static std::atomic<uint64_t> made = 0;
  return bytes < least_term_bytes ? AccumulatedTerms{} : AccumulatedTerms{bytes, ++made, bytes};
}

void AccumulatedTerms::join(AccumulatedTerms other) {
  if (lies_under(other, *this)) std::swap(*this, other);
  is_high = is_high || other.is_high;
  if (other.latest == 0 || other.latest == latest) return;
  latest = other.latest;
  latest_bytes = other.latest_bytes;
  is_high = is_high || bytes >= most_bytes();
  bytes += latest_bytes;
}

void AccumulatedTerms::join_if_newer(const AccumulatedTerms& other) {
  const auto [lower, upper] = lies_under(other, *this) ? std::pair(other, *this) : std::pair(*this, other);
  *this = lower;
  is_high = is_high || upper.is_high;
  if (upper.latest > latest) join(upper);
}

// With the latest term, the old total and the new one, a sum then takes the memory of five terms.
double AccumulatedTerms::most_bytes() const {
  constexpr double spare_bytes = 64 << 20;
  return std::max(spare_bytes, 2 * latest_bytes);
}

}  // namespace shunt
