#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <tuple>
#include <vector>

namespace shunt::cuda {

using Spectrum = std::vector<std::complex<double>>;

/// For each value, the place of the nearest to its conjugate among the others. Of a real matrix, a pair goes
/// with a pair, in the same order. Empty if one has none within that share of the largest.
inline std::vector<int64_t> places_of_conjugates(const Spectrum& values, const Spectrum& others,
                                                 bool has_pairs, double share) {
  double bound = 0;
  for (const std::complex<double> value : values) bound = std::max(bound, share * std::abs(value));
  std::vector<int64_t> places;
  std::vector<bool> is_taken(others.size());
  while (places.size() < values.size()) {
    const std::complex<double> value = values[places.size()];
    const bool is_a_pair = has_pairs && value.imag() > 0;
    int64_t nearest = -1;
    double least = HUGE_VAL;
    for (int64_t i = 0; i < std::ssize(others); ++i) {
      if (is_taken[i] || (has_pairs && (is_a_pair ? others[i].imag() <= 0 : others[i].imag() != 0))) continue;
      const double distance = std::norm(others[i] - (has_pairs ? value : std::conj(value)));
      if (distance < least) std::tie(nearest, least) = std::pair(i, distance);
    }
    if (!(std::sqrt(least) <= bound) || (is_a_pair && nearest + 1 == std::ssize(others))) return {};
    is_taken[nearest] = true;
    places.push_back(nearest);
    if (is_a_pair) places.push_back(nearest + 1);
  }
  return places;
}

}  // namespace shunt::cuda
