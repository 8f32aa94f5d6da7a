#include "backends/source/triangular.hpp"

#include "backends/cpu/routines.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

using Complex = std::complex<double>;
using plugin::Level3;
using plugin::Matrix;

void run_with_openblas(const Level3& r) {
  const auto tensor_of = [](const Matrix& x) {
    return shunt_tensor{x.buffer, x.offset, x.dtype, 2, {x.rows, x.columns}, {1, x.leading}};
  };
  const std::array inputs{tensor_of(r.a), tensor_of(r.b)};
  const shunt_tensor output = tensor_of(r.c);
  const std::array<shunt_scalar, 4> scalars{
      {{.real = r.alpha.real()}, {.real = r.beta.real()}, {.real = r.alpha.imag()}, {.real = r.beta.imag()}}};
  const std::string name(r.name);
  const std::string modes(r.modes);
  cpu::run_routine({sizeof(shunt_kernel), name.c_str(), inputs.data(), &output, scalars.data(),
                    name == "gemm" ? 2 : 1, 1, 4, nullptr, modes.c_str()});
}

std::vector<Complex> numbers(int count) {
  std::vector<Complex> values;
  values.reserve(count);
  for (int i = 0; i < count; ++i) values.emplace_back(std::sin(i * i), std::cos(i));
  return values;
}

Matrix matrix_in(std::vector<Complex>& values, int64_t rows, int64_t columns) {
  return {reinterpret_cast<shunt_buffer*>(values.data()), SHUNT_COMPLEX128, rows, columns};
}

TEST(SplitTriangular, GivesWhatTheWholeCallDoesInEveryMode) {
  constexpr int order = 13;
  std::vector<Complex> a = numbers(order * order);
  for (size_t i = 0; i < a.size(); i += order + 1) a[i] += 4;
  for (int number = 0; number < 48; ++number) {
    const std::string modes{"LR"[number % 2], "UL"[number / 2 % 2], "NTC"[number / 4 % 3],
                            "NU"[number / 12 % 2]};
    const char* name = number < 24 ? "trsm" : "trmm";
    const auto routine_on = [&](std::vector<Complex>& b) {
      const Matrix output = modes[0] == 'L' ? matrix_in(b, order, 5) : matrix_in(b, 5, order);
      return Level3(name, modes, {2, -1}, matrix_in(a, order, order), {}, 0, output);
    };
    std::vector<Complex> expected = numbers(order * 5);
    std::vector<Complex> found = expected;
    run_with_openblas(routine_on(expected));
    source::split_triangular(routine_on(found), 3, [](const Level3& part) {
      EXPECT_TRUE(part.name == "gemm" || part.a.rows <= 3);
      run_with_openblas(part);
    });
    for (size_t i = 0; i < found.size(); ++i)
      ASSERT_LT(std::abs(found[i] - expected[i]), 1e-10) << name << modes;
  }
}

}  // namespace
}  // namespace shunt::test
