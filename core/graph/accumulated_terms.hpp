#pragma once

#include <cstdint>

namespace shunt {

/// An estimate of the large values that gather behind a node one after another, as the terms of a sum do. It
/// costs no walk of the graph, and tells when one is worth making.
struct AccumulatedTerms {
  /// Of one value. It is empty if that is small.
  static AccumulatedTerms of(double bytes);

  /// Adds the latest term of the smaller set to the larger.
  void join(AccumulatedTerms other);
  /// The same, but only for a term that was made later. The arrays that a loop carries, or keeps reading, are
  /// there from its start and do not grow in number.
  void join_if_newer(const AccumulatedTerms& other);
  /// What may lie under the latest term.
  [[nodiscard]] double most_bytes() const;

  double bytes = 0;
  uint64_t latest = 0;  ///< terms are numbered as they are made
  double latest_bytes = 0;
  bool is_high = false;  ///< a term has come on top of `most_bytes`
};

}  // namespace shunt
