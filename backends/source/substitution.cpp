// The launches of kernels/substitution.cl, and the products between them.
#include "backends/source/substitution.hpp"

#include <kernel_texts.hpp>
#include <shunt/programs.hpp>

namespace shunt::source {
namespace {

using plugin::Level3;
using plugin::Matrix;

constexpr int64_t most_order = 64;

std::string key_of(const shunt_kernel& kernel) { return {'/', static_cast<char>(kernel.outputs[0].dtype)}; }

std::string source_of(const shunt_kernel& kernel) {
  const shunt_dtype dtype = kernel.outputs[0].dtype;
  return define("T", plugin::is_double(dtype) ? "double" : "float") +
         define("COMPLEX", plugin::is_complex(dtype) ? "1" : "0") +
         define("MOST_ORDER", std::to_string(most_order)) + text::substitution;
}

class Solver {
 public:
  Solver(const Level3& routine, const TriangularSteps& steps) : routine_(routine), steps_(steps) {}

  /// For so many of the unknowns, from `first` on. It goes as deep as the logarithm of the order.
  void solve(int64_t first, int64_t count, std::complex<double> alpha) const {
    if (count <= most_order) return steps_.launch(launch_for(first, count, alpha));
    const int64_t early_count = plugin::parts_of(count / 2, most_order) * most_order;
    const int64_t late_count = count - early_count;
    const int64_t early = goes_forward_ ? first : first + late_count;
    const int64_t late = goes_forward_ ? first + early_count : first;
    solve(early, early_count, alpha);
    const Matrix coupling = is_left_ == is_transposed_
                                ? routine_.a.block(early, late, early_count, late_count)
                                : routine_.a.block(late, early, late_count, early_count);
    const Matrix solved = unknowns(early, early_count);
    const char trans = routine_.modes[2];
    const std::string modes = is_left_ ? std::string{trans, 'N'} : std::string{'N', trans};
    steps_.multiply({"gemm", modes, -1, is_left_ ? coupling : solved, is_left_ ? solved : coupling, alpha,
                     unknowns(late, late_count)});
    solve(late, late_count, 1);
  }

 private:
  [[nodiscard]] Matrix unknowns(int64_t first, int64_t count) const {
    const Matrix& b = routine_.c;
    return is_left_ ? b.block(first, 0, count, b.columns) : b.block(0, first, b.rows, count);
  }

  [[nodiscard]] Argument real_argument(double x) const {
    if (plugin::is_double(routine_.dtype)) return {std::bit_cast<uint64_t>(x), sizeof(double)};
    return {std::bit_cast<uint32_t>(static_cast<float>(x)), sizeof(float)};
  }

  [[nodiscard]] Launch launch_for(int64_t first, int64_t count, std::complex<double> alpha) const {
    const int64_t start = goes_forward_ ? first : first + count - 1;
    const int64_t way = goes_forward_ ? 1 : -1;
    const Matrix& a = routine_.a;
    const Matrix& b = routine_.c;
    const bool reads_along_columns = is_left_ == is_transposed_;
    const int64_t sides = is_left_ ? b.columns : b.rows;
    return {"substitute",
            plugin::parts_of(sides, steps_.group_threads),
            steps_.group_threads,
            {a.buffer, a.block(start, start, 1, 1).offset, way * (reads_along_columns ? a.leading : 1),
             way * (reads_along_columns ? 1 : a.leading), b.buffer, unknowns(start, 1).offset,
             way * (is_left_ ? 1 : b.leading), is_left_ ? b.leading : 1, count, sides,
             int64_t{routine_.modes[2] == 'C'}, int64_t{routine_.modes[3] == 'U'},
             real_argument(alpha.real()), real_argument(alpha.imag())}};
  }

  const Level3& routine_;
  const TriangularSteps& steps_;
  bool is_left_ = routine_.modes[0] == 'L';
  bool is_transposed_ = routine_.modes[2] != 'N';
  bool goes_forward_ = (routine_.modes[1] == 'L') == (is_left_ != is_transposed_);
};

}  // namespace

constinit const Generator substitution{.key_of = key_of, .source_of = source_of};

void solve_triangular(const Level3& routine, const TriangularSteps& steps) {
  Solver(routine, steps).solve(0, routine.a.rows, routine.alpha);
}

}  // namespace shunt::source
