#include "backends/cpu/routines.hpp"

#include <cmath>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "backends/cpu/openblas.hpp"

namespace shunt::cpu {
namespace {

using plugin::Level3;
using plugin::Matrix;

// OpenBLAS 0.3.21, as GCC 12 compiles it, reads one step beyond the vector of a complex `gemv`. LAPACK passes
// it rows of its matrices and work arrays, so that read can lie a whole column after their ends.

/// Stands in for a complex matrix, or any that is only read, while it lasts. It has a spare column behind it.
class PaddedMatrix : public Matrix {
 public:
  enum class Use : uint8_t { read, written, updated };

  PaddedMatrix(const Matrix& matrix, Use use) : Matrix(matrix), original_(matrix), use_(use) {
    if (!plugin::is_complex(dtype) && use != Use::read) return;
    memory_ = std::make_unique_for_overwrite<std::byte[]>(column_bytes() * static_cast<size_t>(columns + 1));
    static_cast<Matrix&>(*this) = {reinterpret_cast<shunt_buffer*>(memory_.get()), dtype, rows, columns};
    if (use != Use::written) copy(original_, *this);
  }
  PaddedMatrix(const PaddedMatrix&) = delete;
  PaddedMatrix& operator=(const PaddedMatrix&) = delete;
  ~PaddedMatrix() {
    if (memory_ && use_ != Use::read) copy(*this, original_);
  }

 private:
  [[nodiscard]] size_t column_bytes() const { return static_cast<size_t>(rows) * shunt_dtype_bytes(dtype); }
  void copy(const Matrix& from, const Matrix& to) const {
    for (int64_t column = 0; column < columns; ++column)
      std::memcpy(to.block(0, column, rows, 1).data(), from.block(0, column, rows, 1).data(), column_bytes());
  }

  Matrix original_;
  Use use_;
  std::unique_ptr<std::byte[]> memory_;
};

/// One of a routine's work arrays. It has the length -1, which asks for the right one, until `grow`.
class Workspace {
 public:
  explicit Workspace(shunt_dtype dtype, int64_t padding = 0) : dtype_(dtype), padding_(padding) {}

  void grow() {
    // A float holds a long length only roughly.
    constexpr double margin = 1 + 1e-6;
    double wanted = plugin::is_double(dtype_) ? answer_.wide : answer_.narrow * margin;
    if (dtype_ == SHUNT_INT64) wanted = static_cast<double>(answer_.integer);
    // An answer that has wrapped in 32 bits may be less than the longer side, which is all that QR must have.
    length_ = std::max<int64_t>({1, padding_, static_cast<int64_t>(wanted)});
    memory_ = std::make_unique_for_overwrite<std::byte[]>(static_cast<size_t>(length_ + padding_) *
                                                          shunt_dtype_bytes(dtype_));
  }

  [[nodiscard]] void* data() { return memory_ ? static_cast<void*>(memory_.get()) : &answer_; }
  [[nodiscard]] int64_t length() const { return length_; }

 private:
  union {
    std::array<double, 2> complex{};
    double wide;
    float narrow;
    int64_t integer;
  } answer_;
  shunt_dtype dtype_;
  int64_t padding_;
  int64_t length_ = -1;
  std::unique_ptr<std::byte[]> memory_;
};

/// Has `call` say how much it needs, and then calls it in earnest.
template <class Call, class... Workspaces>
void with_workspace(const Call& call, Workspaces&... workspaces) {
  call();
  (workspaces.grow(), ...);
  call();
}

class Lapack {
 public:
  explicit Lapack(const shunt_kernel& kernel)
      : kernel_(kernel),
        name_(kernel.operation),
        dtype_(kernel.outputs[0].dtype),
        work_(dtype_, std::max(output(0).rows, output(0).columns)) {}

  struct Routine {
    std::string_view name;
    void (Lapack::*run)();
  };

  /// Null unless this class has it, in the kernel's type.
  static const Routine* routine_for(const shunt_kernel& kernel) {
    static constexpr std::array<Routine, 19> routines{{{"getrf", &Lapack::factor_lu},
                                                       {"gesv", &Lapack::factor_lu},
                                                       {"getrs", &Lapack::use_lu},
                                                       {"getri", &Lapack::use_lu},
                                                       {"potrf", &Lapack::factor_cholesky},
                                                       {"potrs", &Lapack::solve_by_cholesky},
                                                       {"posv", &Lapack::solve_by_cholesky},
                                                       {"potri", &Lapack::invert_by_cholesky},
                                                       {"sytrf", &Lapack::factor_symmetric},
                                                       {"sytrs", &Lapack::solve_indefinite},
                                                       {"trtri", &Lapack::invert_triangle},
                                                       {"syevd", &Lapack::find_eigenvalues},
                                                       {"sygvd", &Lapack::find_eigenvalues},
                                                       {"geev", &Lapack::find_general_eigenvalues},
                                                       {"geqrf", &Lapack::factor_qr},
                                                       {"orgqr", &Lapack::form_q},
                                                       {"ormqr", &Lapack::apply_q},
                                                       {"gesdd", &Lapack::find_singular_values},
                                                       {"gelsd", &Lapack::fit}}};
    return plugin::find_routine(routines, kernel);
  }

 private:
  [[nodiscard]] Matrix input(int index) const { return Matrix(kernel_.inputs[index]); }
  [[nodiscard]] Matrix output(int index) const { return Matrix(kernel_.outputs[index]); }
  [[nodiscard]] const char& mode(int index) const { return kernel_.modes[index]; }
  [[nodiscard]] int32_t& info() const {
    return *static_cast<int32_t*>(output(kernel_.output_count - 1).data());
  }

  template <class... Arguments>
  void call(const Arguments&... arguments) const {
    int64_t of_either_width = 0;
    call_fortran(name_, dtype_, arguments..., &of_either_width);
    info() = static_cast<int32_t>(of_either_width);
  }

  void factor_cholesky() { call(mode(0), output(0).rows, output(0), output(0).leading); }

  void invert_by_cholesky() {
    const PaddedMatrix a(output(0), PaddedMatrix::Use::updated);
    call(mode(0), a.rows, a, a.leading);
  }

  void invert_triangle() { call(mode(0), mode(1), output(0).rows, output(0), output(0).leading); }

  void solve_by_cholesky() {
    const Matrix a = name_ == "potrs" ? input(0) : output(0);
    const Matrix b = output(kernel_.output_count - 2);
    call(mode(0), a.rows, b.columns, a, a.leading, b, b.leading);
  }

  void factor_qr() {
    const Matrix a = output(0);
    with_workspace([&] { call(a.rows, a.columns, a, a.leading, output(1), work_.data(), work_.length()); },
                   work_);
  }

  void form_q() {
    if (plugin::is_complex(dtype_)) name_ = "ungqr";
    const Matrix a = output(0);
    with_workspace(
        [&] { call(a.rows, a.columns, input(0).rows, a, a.leading, input(0), work_.data(), work_.length()); },
        work_);
  }

  // LAPACK writes to the reflectors' diagonal for a moment, and they may be read-only or shared.
  void apply_q() {
    if (plugin::is_complex(dtype_)) name_ = "unmqr";
    const PaddedMatrix a(input(0), PaddedMatrix::Use::read);
    const Matrix c = output(0);
    with_workspace(
        [&] {
          call(mode(0), mode(1), c.rows, c.columns, a.columns, a, a.leading, input(1), c, c.leading,
               work_.data(), work_.length());
        },
        work_);
  }

  /// `factor` gets room for pivots of the library's width, which then become the second output.
  template <class Factor>
  void with_pivots(const Factor& factor) {
    auto* wide = static_cast<int64_t*>(output(1).data());
    std::vector<int32_t> narrow(openblas_has_wide_integers() ? 0 : static_cast<size_t>(output(1).rows));
    factor(narrow.empty() ? static_cast<void*>(wide) : narrow.data());
    std::ranges::copy(narrow, wide);
  }

  void factor_lu() {
    const Matrix a = output(0);
    // OpenBLAS's own gesv factors on one thread if there are few right-hand sides.
    const bool solves = std::exchange(name_, "getrf") == "gesv";
    with_pivots([&](const void* pivots) {
      call(a.rows, a.columns, a, a.leading, pivots);
      if (!solves || info() != 0) return;
      name_ = "getrs";
      call('N', a.rows, output(2).columns, a, a.leading, pivots, output(2), output(2).leading);
    });
  }

  void factor_symmetric() {
    const PaddedMatrix a(output(0), PaddedMatrix::Use::updated);
    with_pivots([&](const void* pivots) {
      with_workspace([&] { call(mode(0), a.rows, a, a.leading, pivots, work_.data(), work_.length()); },
                     work_);
    });
  }

  /// The last input, in integers of the library's width.
  const void* given_pivots() {
    const Matrix given = input(kernel_.input_count - 1);
    const auto* wide = static_cast<const int64_t*>(given.data());
    narrow_pivots_.assign(wide, wide + given.rows);
    return openblas_has_wide_integers() ? given.data() : narrow_pivots_.data();
  }

  // sytrs goes column by column. This form goes by blocks, but rearranges the factors for a moment.
  void solve_indefinite() {
    name_ = "sytrs2";
    const PaddedMatrix a(input(0), PaddedMatrix::Use::read);
    const Matrix x = output(0);
    work_.grow();
    call(mode(0), x.rows, x.columns, a, a.leading, given_pivots(), x, x.leading, work_.data());
  }

  void use_lu() {
    const void* pivots = given_pivots();
    const Matrix x = output(0);
    if (name_ == "getrs")
      return call(mode(0), x.rows, x.columns, input(0), input(0).leading, pivots, x, x.leading);
    with_workspace([&] { call(x.rows, x, x.leading, pivots, work_.data(), work_.length()); }, work_);
  }

  void find_eigenvalues() {
    const bool is_generalised = name_ == "sygvd";
    const PaddedMatrix a(output(0), PaddedMatrix::Use::updated);
    const PaddedMatrix b(is_generalised ? output(1) : a.block(0, 0, 1, 0), PaddedMatrix::Use::updated);
    const Matrix values = output(kernel_.output_count - 2);
    const auto call_with = [&](const auto&... real_work) {
      const auto call_on = [&](const auto&... problem) {
        call(problem..., values, work_.data(), work_.length(), real_work..., integers_.data(),
             integers_.length());
      };
      is_generalised ? call_on(int64_t{mode(2) - '0'}, mode(0), mode(1), a.rows, a, a.leading, b, b.leading)
                     : call_on(mode(0), mode(1), a.rows, a, a.leading);
    };
    if (!plugin::is_complex(dtype_)) return with_workspace(call_with, work_, integers_);
    name_ = is_generalised ? "hegvd" : "heevd";
    Workspace reals(values.dtype);
    with_workspace([&] { call_with(reals.data(), reals.length()); }, work_, reals, integers_);
  }

  void find_general_eigenvalues() {
    const PaddedMatrix a(output(0), PaddedMatrix::Use::updated);
    const PaddedMatrix vectors(output(2), PaddedMatrix::Use::written);
    const char jobvl = mode(0) == 'B' ? 'V' : 'N';
    const PaddedMatrix left(jobvl == 'V' ? output(3) : a.block(0, 0, 1, 0), PaddedMatrix::Use::written);
    const Matrix values = output(1);
    std::vector<double> reals(2 * static_cast<size_t>(a.rows));
    const auto call_once = [&] {
      if (plugin::is_complex(dtype_)) {
        call(jobvl, 'V', a.rows, a, a.leading, values, left, left.leading, vectors, vectors.leading,
             work_.data(), work_.length(), reals.data());
      } else {
        call(jobvl, 'V', a.rows, a, a.leading, values, values.block(0, 1, a.rows, 1), left, left.leading,
             vectors, vectors.leading, work_.data(), work_.length());
      }
    };
    with_workspace(call_once, work_);
  }

  void find_singular_values() {
    const PaddedMatrix a(output(0), PaddedMatrix::Use::updated);
    const Matrix unused = a.block(0, 0, 1, 0);
    const Matrix u = mode(0) == 'N' ? unused : output(2);
    const PaddedMatrix vt(mode(0) == 'N' ? unused : output(3), PaddedMatrix::Use::written);
    std::vector<int64_t> integers(8 * static_cast<size_t>(output(1).rows));
    const auto call_with = [&](const auto&... real_work) {
      call(mode(0), a.rows, a.columns, a, a.leading, output(1), u, u.leading, vt, vt.leading, work_.data(),
           work_.length(), real_work..., integers.data());
    };
    if (!plugin::is_complex(dtype_)) return with_workspace(call_with, work_);
    // It has no query for these.
    const int64_t least = output(1).rows;
    const int64_t for_each = mode(0) == 'N' ? 7 : std::max((5 * least) + 7, (2 * (a.rows + a.columns)) + 1);
    std::vector<double> reals(static_cast<size_t>(least * for_each));
    with_workspace([&] { call_with(reals.data()); }, work_);
  }

  void fit() {
    const PaddedMatrix a(output(0), PaddedMatrix::Use::updated);
    const PaddedMatrix b(output(1), PaddedMatrix::Use::updated);
    const plugin::Number machine_precision(-1, dtype_);
    int64_t rank = 0;
    const auto call_with = [&](const auto&... real_work) {
      call(a.rows, a.columns, b.columns, a, a.leading, b, b.leading, output(2), machine_precision, &rank,
           work_.data(), work_.length(), real_work..., integers_.data());
    };
    if (!plugin::is_complex(dtype_)) return with_workspace(call_with, work_, integers_);
    Workspace reals(output(2).dtype);
    with_workspace([&] { call_with(reals.data()); }, work_, reals, integers_);
  }

  const shunt_kernel& kernel_;
  std::string_view name_;
  shunt_dtype dtype_;
  Workspace work_;
  Workspace integers_{SHUNT_INT64};  ///< which is room enough for either width
  std::vector<int32_t> narrow_pivots_;
};

// Up to four squares of the lesser size, counted in 32 bits.
bool has_countable_workspace(const shunt_kernel& kernel) {
  const Matrix a(kernel.outputs[0]);
  const std::string_view name = kernel.operation;
  constexpr int64_t largest_side = 23'000;
  // With many rows, QR goes by blocks, and needs a row of work for each of a block's.
  constexpr int64_t qr_block = 32;
  if (name == "geqrf") return a.rows <= 4 * qr_block || a.columns <= INT32_MAX / qr_block;
  return (name != "syevd" && name != "sygvd" && name != "gesdd" && name != "gelsd") ||
         std::min(a.rows, a.columns) <= largest_side;
}

}  // namespace

void run_level3(const Level3& r) {
  const auto call = [&](const auto&... arguments) {
    call_fortran(r.name, r.dtype, r.modes[0], r.modes[1], arguments...);
  };
  const plugin::Number alpha(r.alpha, r.dtype);
  const plugin::Number beta(r.beta, r.dtype);
  const auto& [a, b, c] = std::tie(r.a, r.b, r.c);
  switch (r.family) {
    case Level3::Family::gemm:
      return call(r.m, r.n, r.k, alpha, a, a.leading, b, b.leading, beta, c, c.leading);
    case Level3::Family::symm: return call(r.m, r.n, alpha, a, a.leading, b, b.leading, beta, c, c.leading);
    case Level3::Family::syrk: return call(r.n, r.k, alpha, a, a.leading, beta, c, c.leading);
    case Level3::Family::syr2k: return call(r.n, r.k, alpha, a, a.leading, b, b.leading, beta, c, c.leading);
    case Level3::Family::triangular:
      return call(r.modes[2], r.modes[3], r.m, r.n, alpha, a, a.leading, c, c.leading);
  }
}

bool has_routine(const shunt_kernel& kernel) {
  return (Level3::includes(kernel) ||
          (Lapack::routine_for(kernel) != nullptr && has_countable_workspace(kernel))) &&
         plugin::every_matrix(kernel, plugin::has_int32_sizes);
}

void run_routine(const shunt_kernel& kernel) {
  if (Level3::includes(kernel)) return run_level3(Level3(kernel));
  Lapack lapack(kernel);
  (lapack.*Lapack::routine_for(kernel)->run)();
}

}  // namespace shunt::cpu
