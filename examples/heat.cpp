// Heat spreads over a square plate whose edges keep their temperatures.
//
//     heat [SIDE]
#include "comparison.hpp"

using namespace shunt;

namespace {

constexpr int steps = 200;
constexpr double rate = 0.2;

Array spread(Array u) {
  const Slice before{0, -2};
  const Slice inside{1, -1};
  const Slice after{2};
  for (int step = 0; step < steps; ++step) {
    const Array centre = u[{inside, inside}];
    const Array around = u[{before, inside}] + u[{after, inside}] + u[{inside, before}] + u[{inside, after}];
    u = update(u, {inside, inside}, centre + (rate * (around - (4 * centre))));
  }
  return u;
}

std::vector<double> plain_loop(std::vector<double> u, size_t side) {
  std::vector<double> next = u;
  for (int step = 0; step < steps; ++step) {
    for (size_t row = 1; row + 1 < side; ++row) {
      for (size_t i = (row * side) + 1; i + 1 < (row + 1) * side; ++i)
        next[i] = u[i] + (rate * (u[i - side] + u[i + side] + u[i - 1] + u[i + 1] - (4 * u[i])));
    }
    u.swap(next);
  }
  return u;
}

Comparison prepare(int64_t side) {
  const Array plate = update(zeros({side, side}), 0, 100 * sin(linspace(0, 3, side)));
  eval(plate);
  return {[=] { return spread(plate); },
          [u = doubles_of(plate), side] { return plain_loop(u, static_cast<size_t>(side)); }, 1e-12};
}

}  // namespace

int main(int count, char** arguments) { return compare(count, arguments, 2048, prepare); }
