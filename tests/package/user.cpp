#include <cstdio>
#include <shunt/shunt.hpp>

int main() try {
  const std::vector<double> data{1, 2, 3, 4};
  const shunt::Array x = shunt::borrow(std::span(data), {2, 2});
  const std::vector<double> columns = shunt::sum(x, /*axis=*/0).to_vector<double>();
  const auto total = shunt::sum(shunt::matmul(shunt::matrix_transpose(x), x) - 4.0).item<double>();
  std::printf("%g %g %g\n", columns[0], columns[1], total);
} catch (const std::exception& failure) {
  std::puts(failure.what());
}
