#pragma once

#include <array>
#include <cmath>
#include <shunt/shunt.hpp>

/// Keeps a close pass, and a body's pull on itself, finite.
inline constexpr float softening = 1e-2F;

/// `positions` is [3][N]. The three sums are one kernel, which stores nothing for a pair.
inline shunt::Array accelerations(const shunt::Array& positions, const shunt::Array& masses) {
  using namespace shunt;
  const auto apart = [&](int axis) { return positions[axis] - expand_dims(positions[axis], 1); };
  const Array x = apart(0);
  const Array y = apart(1);
  const Array z = apart(2);
  const Array closeness = rsqrt((x * x) + (y * y) + (z * z) + softening);
  const Array pull = masses * closeness * closeness * closeness;
  return stack({sum(x * pull, 1), sum(y * pull, 1), sum(z * pull, 1)});
}

inline std::array<double, 3> plain_acceleration(const std::vector<double>& positions,
                                                const std::vector<double>& masses, size_t body) {
  const size_t count = masses.size();
  std::array<double, 3> total{};
  for (size_t other = 0; other < count; ++other) {
    std::array<double, 3> apart{};
    double squared = softening;
    for (size_t axis = 0; axis < 3; ++axis) {
      apart[axis] = positions[(axis * count) + other] - positions[(axis * count) + body];
      squared += apart[axis] * apart[axis];
    }
    const double pull = masses[other] / (squared * std::sqrt(squared));
    for (size_t axis = 0; axis < 3; ++axis) total[axis] += apart[axis] * pull;
  }
  return total;
}
