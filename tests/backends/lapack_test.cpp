#include <gtest/gtest.h>
#include <sys/mman.h>

#include <complex>

#include "backends/cpu/routines.hpp"

namespace shunt::cpu {
namespace {

using Complex = std::complex<double>;

/// A matrix of zeros that ends where memory does.
class MatrixAtAnEdge {
 public:
  MatrixAtAnEdge(shunt_dtype dtype, int64_t rows, int64_t columns)
      : mapping_(
            static_cast<std::byte*>(mmap(nullptr, 2 * half, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    mprotect(mapping_, half, PROT_READ | PROT_WRITE);
    std::byte* first = mapping_ + half - (static_cast<size_t>(rows * columns) * shunt_dtype_bytes(dtype));
    tensor = {reinterpret_cast<shunt_buffer*>(first), 0, dtype, 2, {rows, columns}, {1, rows}};
  }
  MatrixAtAnEdge(const MatrixAtAnEdge&) = delete;
  MatrixAtAnEdge& operator=(const MatrixAtAnEdge&) = delete;
  ~MatrixAtAnEdge() { munmap(mapping_, 2 * half); }

  template <class Element>
  [[nodiscard]] Element& at(int64_t row, int64_t column = 0) const {
    return reinterpret_cast<Element*>(tensor.buffer)[row + (column * tensor.shape[0])];
  }

  shunt_tensor tensor{};

 private:
  static constexpr size_t half = 1 << 20;
  std::byte* mapping_;
};

void run(const char* operation, const char* modes, std::vector<shunt_tensor> outputs) {
  const MatrixAtAnEdge info(SHUNT_INT32, 1, 1);
  outputs.push_back(info.tensor);
  run_routine({.size = sizeof(shunt_kernel),
               .operation = operation,
               .outputs = outputs.data(),
               .output_count = static_cast<int32_t>(outputs.size()),
               .modes = modes});
  EXPECT_EQ(info.at<int32_t>(0), 0);
}

/// The outer product of two vectors whose elements have the modulus 1.
void fill_with_rank_one(const MatrixAtAnEdge& a) {
  for (int64_t row = 0; row < a.tensor.shape[0]; ++row) {
    for (int64_t column = 0; column < a.tensor.shape[1]; ++column)
      a.at<Complex>(row, column) = std::polar(1.0, static_cast<double>(row - column));
  }
}

TEST(CpuLapack, ReadsNothingBehindAHermitianMatrix) {
  for (const int64_t n : {33, 34, 35, 90}) {
    const MatrixAtAnEdge a(SHUNT_COMPLEX128, n, n);
    const MatrixAtAnEdge values(SHUNT_FLOAT64, n, 1);
    fill_with_rank_one(a);
    run("syevd", "VU", {a.tensor, values.tensor});
    EXPECT_NEAR(values.at<double>(n - 1), n, 1e-11);
    EXPECT_NEAR(std::norm(a.at<Complex>(n - 1, n - 1)), 1.0 / static_cast<double>(n), 1e-13);
  }
}

TEST(CpuLapack, ReadsNothingBehindTheMatricesOfAComplexSvd) {
  for (const auto& [m, n] : {std::pair<int64_t, int64_t>{2, 2}, {2, 3}, {7, 6}, {33, 67}}) {
    const MatrixAtAnEdge a(SHUNT_COMPLEX128, m, n);
    const MatrixAtAnEdge values(SHUNT_FLOAT64, std::min(m, n), 1);
    const MatrixAtAnEdge u(SHUNT_COMPLEX128, m, m);
    const MatrixAtAnEdge vt(SHUNT_COMPLEX128, n, n);
    fill_with_rank_one(a);
    run("gesdd", "A", {a.tensor, values.tensor, u.tensor, vt.tensor});
    const Complex corner = u.at<Complex>(m - 1, 0) * values.at<double>(0) * vt.at<Complex>(0, n - 1);
    EXPECT_LT(std::abs(corner - std::polar(1.0, static_cast<double>(m - n))), 1e-12);
  }
}

}  // namespace
}  // namespace shunt::cpu
