// One step of gravity between all pairs of bodies, from rest, in memory that grows only with their number.
//
//     nbody [BODIES]
#include "nbody.hpp"

#include "comparison.hpp"

using namespace shunt;

namespace {

constexpr float time_step = 0.5F;

Array step(const Array& positions, const Array& masses) {
  const Array velocities = time_step * accelerations(positions, masses);
  return positions + (time_step * velocities);
}

std::vector<double> plain_loop(const std::vector<double>& positions, const std::vector<double>& masses) {
  std::vector<double> moved = positions;
  for (size_t body = 0; body < masses.size(); ++body) {
    const std::array<double, 3> acceleration = plain_acceleration(positions, masses, body);
    for (size_t axis = 0; axis < 3; ++axis)
      moved[(axis * masses.size()) + body] += time_step * time_step * acceleration[axis];
  }
  return moved;
}

Comparison prepare(int64_t count) {
  random::Generator generator(1);
  const Array positions = random::normal(generator, {3, count}, float32);
  const Array masses = random::uniform(generator, {count}, float32) * (50.0 / static_cast<double>(count));
  eval(positions, masses);
  return {[=] { return step(positions, masses); },
          [p = doubles_of(positions), m = doubles_of(masses)] { return plain_loop(p, m); }, 1e-5};
}

}  // namespace

int main(int count, char** arguments) { return compare(count, arguments, 20'000, prepare); }
