// Logistic regression by Newton's method.
//
//     logistic_regression [ROWS]
#include "comparison.hpp"

using namespace shunt;

namespace {

constexpr int64_t features = 64;
constexpr int steps = 8;
constexpr double ridge = 1;

Array fit(const Array& x, const Array& y) {
  Array weights = zeros({features});
  for (int step = 0; step < steps; ++step) {
    const Array p = 1 / (1 + exp(-matmul(x, weights)));
    const Array gradient = matmul(p - y, x) + (ridge * weights);
    const Array hessian =
        matmul(matrix_transpose(x), x * expand_dims(p * (1 - p), 1)) + (ridge * eye(features));
    weights -= linalg::solve(hessian, gradient);
  }
  return weights;
}

// Each row holds the Hessian's, and then the gradient's element.
using System = std::vector<std::array<double, features + 1>>;

void eliminate(System& system) {
  for (size_t pivot = 0; pivot < features; ++pivot) {
    for (size_t row = 0; row < features; ++row) {
      const double factor = row == pivot ? 0 : system[row][pivot] / system[pivot][pivot];
      for (size_t column = 0; column <= features; ++column)
        system[row][column] -= factor * system[pivot][column];
    }
  }
}

std::vector<double> plain_loop(const std::vector<double>& x, const std::vector<double>& y) {
  std::vector<double> weights(features);
  for (int step = 0; step < steps; ++step) {
    System system(features);
    for (size_t row = 0; row < y.size(); ++row) {
      const double* values = &x[row * features];
      double score = 0;
      for (size_t i = 0; i < features; ++i) score += values[i] * weights[i];
      const double p = 1 / (1 + std::exp(-score));
      for (size_t i = 0; i < features; ++i) {
        for (size_t j = 0; j < features; ++j) system[i][j] += p * (1 - p) * values[i] * values[j];
        system[i][features] += (p - y[row]) * values[i];
      }
    }
    for (size_t i = 0; i < features; ++i) {
      system[i][i] += ridge;
      system[i][features] += ridge * weights[i];
    }
    eliminate(system);
    for (size_t i = 0; i < features; ++i) weights[i] -= system[i][features] / system[i][i];
  }
  return weights;
}

Comparison prepare(int64_t rows) {
  random::Generator generator(1);
  const Array x = random::normal(generator, {rows, features});
  const Array y =
      random::uniform(generator, {rows}) < 1 / (1 + exp(-matmul(x, linspace(-0.5, 0.5, features))));
  eval(x, y);
  return {[=] { return fit(x, y); }, [a = doubles_of(x), b = doubles_of(y)] { return plain_loop(a, b); },
          1e-9};
}

}  // namespace

int main(int count, char** arguments) { return compare(count, arguments, 200'000, prepare); }
