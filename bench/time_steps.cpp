// Loops of array steps as a NumPy user writes them, from host memory to host memory.
//
// usage: bench_time_steps LOOP SIZE STEPS ROUNDS, where LOOP is stencil, plain_stencil or conjugate_gradients
#include <numeric>
#include <shunt/shunt.hpp>
#include <utility>

#include "timing.hpp"

namespace {

using namespace shunt;
using Values = std::vector<double>;

const Slice before{0, -2}, inner{1, -1}, after{2};

Array swept(const Array& into, const Array& u) {
  return update(into, {inner, inner},
                0.2 * (u[{inner, inner}] + u[{inner, before}] + u[{inner, after}] + u[{after, inner}] +
                       u[{before, inner}]));
}

Values stencil(const Values& start, int64_t side, int sweeps) {
  Array even = asarray(start, {side, side});
  Array odd = asarray(start, {side, side});
  for (int sweep = 0; sweep < sweeps; sweep += 2) {
    odd = swept(odd, even);
    even = swept(even, odd);
  }
  return even.to_vector<double>();
}

Values plain_stencil(const Values& start, int64_t side, int sweeps) {
  const auto n = static_cast<size_t>(side);
  Values u = start;
  Values next = start;
  for (int sweep = 0; sweep < sweeps; ++sweep, u.swap(next)) {
    for (size_t row = n; row + n < u.size(); row += n) {
      for (size_t i = row + 1; i + 1 < row + n; ++i)
        next[i] = 0.2 * (u[i] + u[i - 1] + u[i + 1] + u[i + n] + u[i - n]);
    }
  }
  return u;
}

// For a matrix with 2.001 on its diagonal and -1 beside that.
Values conjugate_gradients(const Values& sides, int64_t length, int steps) {
  Array residual = asarray(sides);
  Array direction = residual;
  Array x = zeros({length}, float64);
  auto squares = sum(residual * residual).item<double>();
  for (int step = 0; step < steps; ++step) {
    const Array image =
        update(2.001 * direction, inner, 2.001 * direction[inner] - direction[before] - direction[after]);
    const double distance = squares / sum(direction * image).item<double>();
    x = x + distance * direction;
    residual = residual - distance * image;
    const double earlier = std::exchange(squares, sum(residual * residual).item<double>());
    direction = residual + (squares / earlier) * direction;
  }
  return x.to_vector<double>();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const std::string loop = argv[1];
  const int64_t size = std::stol(argv[2]);
  const bool is_a_stencil = loop != "conjugate_gradients";
  Values start(static_cast<size_t>(is_a_stencil ? size * size : size), 1);
  for (size_t i = 0; is_a_stencil && i < start.size(); ++i) start[i] = static_cast<double>(i % 101);
  const auto run = !is_a_stencil ? conjugate_gradients : loop == "stencil" ? stencil : plain_stencil;

  double squares = 0;
  std::printf("{\"seconds\": [");
  for (int round = 0; round < std::stoi(argv[4]); ++round) {
    const double began = now();
    const Values end = run(start, size, std::stoi(argv[3]));
    std::printf("%s%g", round > 0 ? ", " : "", now() - began);
    squares = std::inner_product(end.begin(), end.end(), end.begin(), 0.0);
  }
  std::printf("], \"result\": %.17g}\n", squares);
}
