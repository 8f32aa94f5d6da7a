#include "backends/cuda/lapack.hpp"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "backends/cuda/indefinite_solve.hpp"
#include "backends/cuda/matrices.hpp"
#include "backends/cuda/precision_overrides.hpp"
#include "backends/cuda/spectrum.hpp"

namespace shunt::cuda {
namespace {

using plugin::Matrix;

// In single precision, cuSOLVER's eigenvectors of a matrix of low rank can be far from orthogonal, and its
// SVD takes most large matrices for singular. A card that is made for double precision needs at most a
// quarter longer in that, and the timings of any other show the planner what it costs there. sytrs does some
// of its arithmetic on the host, in that precision.
bool is_widened(const shunt_kernel& kernel) {
  const std::string_view name = kernel.operation;
  return !plugin::is_double(kernel.outputs[0].dtype) &&
         (name == "syevd" || name == "sygvd" || name == "gesdd" || name == "gelsd" || name == "geev" ||
          name == "sytrs" || is_precision_overridden(false));
}

/// A complex matrix as a real one with twice the rows.
Matrix real_parts_of(Matrix x) {
  if (!plugin::is_complex(x.dtype)) return x;
  x.dtype = plugin::is_double(x.dtype) ? SHUNT_FLOAT64 : SHUNT_FLOAT32;
  for (int64_t* count : {&x.offset, &x.rows, &x.leading}) *count *= 2;
  return x;
}

class Call {
 public:
  Call(Cusolver& solver, Blas& blas, CUstream stream, const shunt_kernel& kernel)
      : solver_(solver),
        blas_(blas),
        stream_(stream),
        kernel_(kernel),
        info_(kernel.outputs[kernel.output_count - 1]) {
    for (const shunt_tensor& tensor : std::span(kernel.inputs, kernel.input_count))
      operands_.emplace_back(tensor);
    for (const shunt_tensor& tensor : std::span(kernel.outputs, kernel.output_count))
      operands_.emplace_back(tensor);
    solver_.begin(stream);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { solver_.end(); }

  struct Routine {
    std::string_view name;
    void (*run)(Call& call);
  };

  /// Null unless this class has it, in the kernel's type.
  static const Routine* routine_for(const shunt_kernel& kernel) {
    static constexpr std::array<Routine, 19> routines{{
        {"getrf", [](Call& c) { c.solver_.getrf(c.output(0), c.output(1), c.info_); }},
        {"gesv", [](Call& c) { c.solve_by_lu(); }},
        {"getrs", [](Call& c) { c.solver_.getrs(c.mode(), c.input(0), c.input(1), c.output(0), c.info_); }},
        {"getri", [](Call& c) { c.invert(c.output(0), c.input(0)); }},
        {"potrf", [](Call& c) { c.factor_cholesky(); }},
        {"posv", [](Call& c) { c.solve_by_cholesky(); }},
        {"potrs", [](Call& c) { c.solver_.potrs(c.mode(), c.input(0), c.output(0), c.info_); }},
        {"potri", [](Call& c) { c.invert_by_cholesky(); }},
        {"sytrf", [](Call& c) { c.factor_symmetric(); }},
        {"sytrs",
         [](Call& c) {
           solve_indefinite(c.stream_, c.blas_, c.solver_, c.mode(), c.input(0), c.input(1), c.output(0));
         }},
        {"trtri", [](Call& c) { c.invert_triangle(); }},
        {"syevd", [](Call& c) { c.find_eigenvalues(c.output(0), c.output(1)); }},
        {"sygvd", [](Call& c) { c.find_generalised_eigenvalues(); }},
        {"geev", [](Call& c) { c.find_general_eigenvalues(); }},
        {"geqrf", [](Call& c) { c.solver_.geqrf(c.output(0), c.output(1), c.info_); }},
        {"orgqr", [](Call& c) { c.solver_.orgqr(c.output(0), c.input(0), c.info_); }},
        {"ormqr",
         [](Call& c) { c.solver_.ormqr(c.mode(), c.mode(1), c.input(0), c.input(1), c.output(0), c.info_); }},
        {"gesdd", [](Call& c) { c.mode() == 'N' ? c.find_singular_values() : c.find_singular_vectors(); }},
        {"gelsd", [](Call& c) { c.fit(); }},
    }};
    return plugin::find_routine(routines, kernel);
  }

  void run() {
    try {
      set_info(0);  // some routines write it only if they fail
      routine_for(kernel_)->run(*this);
    } catch (const Cusolver::Refusal&) {
      set_info(1);  // an error would bar the routine at every size
    }
  }

  /// The same, on copies in double precision.
  void run_widened(const Lapack::Convert& convert) {
    const std::vector<Matrix> given = operands_;
    for (Matrix& x : operands_) {
      if (!plugin::is_blas_type(x.dtype)) continue;
      const Matrix wide =
          solver_.scratch(plugin::is_complex(x.dtype) ? SHUNT_COMPLEX128 : SHUNT_FLOAT64, x.rows, x.columns);
      convert(real_parts_of(x), real_parts_of(wide));
      x = wide;
    }
    negligible_share_ = FLT_EPSILON / 4;
    run();
    for (auto i = static_cast<size_t>(kernel_.input_count); i < given.size(); ++i) {
      if (plugin::is_blas_type(given[i].dtype)) convert(real_parts_of(operands_[i]), real_parts_of(given[i]));
    }
  }

 private:
  struct Qr {
    Matrix reflectors;
    Matrix tau;
    Matrix r;
  };

  [[nodiscard]] Matrix input(int index) const { return operands_[index]; }
  [[nodiscard]] Matrix output(int index) const { return operands_[kernel_.input_count + index]; }
  [[nodiscard]] char mode(int index = 0) const { return kernel_.modes[index]; }
  [[nodiscard]] bool is_complex() const { return plugin::is_complex(output(0).dtype); }
  [[nodiscard]] char adjoint() const { return is_complex() ? 'C' : 'T'; }
  /// For a step that cannot fail, and must not hide the failure of another.
  Matrix unread_info() { return solver_.scratch(SHUNT_INT32, 1, 1); }

  void set_info(unsigned value) const {
    check(driver().cuMemsetD32Async(address_of(info_), value, 1, stream_), "set a status");
  }

  // LAPACK never reads those imaginary parts, so callers need not set them.
  void make_diagonal_real(const Matrix& a) const {
    const size_t half = bytes_in(1, a) / 2;
    if (plugin::is_complex(a.dtype))
      clear(stream_, address_of(a) + half, bytes_in(a.leading + 1, a), half, a.rows);
  }

  Matrix identity(shunt_dtype dtype, int64_t order) {
    const Matrix x = solver_.scratch(dtype, order, order);
    clear(stream_, x);
    // All the bits of 1 lie in one 32-bit word: the first of a float, and the second of a double.
    const bool is_double = plugin::is_double(dtype);
    check(driver().cuMemsetD2D32Async(address_of(x) + (is_double ? 4 : 0), bytes_in(order + 1, x),
                                      is_double ? 0x3FF00000 : 0x3F800000, 1, static_cast<size_t>(order),
                                      stream_),
          "make an identity matrix");
    return x;
  }

  Matrix made_tall(const Matrix& a) {
    if (a.rows >= a.columns) return a;
    const Matrix tall = solver_.scratch(a.dtype, a.columns, a.rows);
    blas_.copy(stream_, a, tall, 'C');
    return tall;
  }

  void apply_triangle(std::string_view routine, std::string_view modes, const Matrix& r, const Matrix& x) {
    blas_.run(stream_, {routine, modes, 1, r, {}, 0, x});
  }

  void solve_by_lu() {
    solver_.getrf(output(0), output(1), info_);
    solver_.getrs('N', output(0), output(1), output(2), unread_info());
  }

  void factor_cholesky() {
    make_diagonal_real(output(0));
    solver_.potrf(mode(), output(0), info_);
  }

  void solve_by_cholesky() {
    factor_cholesky();
    solver_.potrs(mode(), output(0), output(1), unread_info());
  }

  void factor_symmetric() {
    const Matrix pivots = output(1);
    const Matrix in_32_bits = solver_.scratch(SHUNT_INT32, pivots.rows, 1);
    solver_.sytrf(mode(), output(0), in_32_bits, info_);
    const std::vector<int32_t> found = download<int32_t>(stream_, in_32_bits, pivots.rows);
    upload(stream_, std::vector<int64_t>(found.begin(), found.end()), pivots);
  }

  // LAPACK's inverse x makes x a - 1 small, which solving a x = 1 does not. Solving a' x' = 1 does.
  void invert(const Matrix& lu, const Matrix& pivots) {
    const Matrix transposed = identity(lu.dtype, lu.rows);
    solver_.getrs('T', lu, pivots, transposed, info_);
    blas_.copy(stream_, transposed, lu, 'T');
  }

  /// The residual is small where the triangle stands on that side of the inverse.
  Matrix inverse_of_triangle(char side, char diag) {
    const Matrix inverse = identity(output(0).dtype, output(0).rows);
    apply_triangle("trsm", std::string{side, mode(), 'N', diag}, output(0), inverse);
    return inverse;
  }

  // cuSOLVER's own asks for too little workspace in some versions.
  void invert_triangle() {
    const Matrix inverse = inverse_of_triangle('R', mode(1));  // as in LAPACK
    // A diagonal that counts as ones is not written.
    const int64_t skipped = mode(1) == 'U' ? 1 : 0;
    const int64_t order = inverse.rows - skipped;
    const auto part_of = [&](const Matrix& x) {
      return x.block(mode() == 'L' ? skipped : 0, mode() == 'U' ? skipped : 0, order, order);
    };
    if (order == 0) return;
    blas_.copy_triangle(stream_, mode(), part_of(inverse),
                        solver_.scratch(inverse.dtype, order * (order + 1) / 2, 1), part_of(output(0)));
  }

  // From the other side, the inverse is less accurate than LAPACK's.
  void invert_by_cholesky() {
    const std::string modes{mode(), mode() == 'U' ? 'N' : adjoint()};
    blas_.run(stream_, {is_complex() ? "herk" : "syrk",
                        modes,
                        1,
                        inverse_of_triangle(mode() == 'U' ? 'L' : 'R', 'N'),
                        {},
                        0,
                        output(0)});
  }

  [[nodiscard]] bool has_failed() const { return download<int32_t>(stream_, info_, 1)[0] != 0; }

  /// The routines that ask for reals always run in double precision.
  [[nodiscard]] std::vector<double> numbers_in(const Matrix& vector, int64_t count) const {
    return download<double>(stream_, vector, count);
  }

  /// Column j becomes what column order[j] was.
  void permute_columns(const Matrix& x, std::span<const int64_t> order) {
    const Matrix before = solver_.scratch(x.dtype, x.rows, x.columns);
    blas_.copy(stream_, x, before);
    for (int64_t j = 0; j < x.columns; ++j) {
      if (order[j] == j) continue;
      check(driver().cuMemcpyDtoDAsync(address_of(x.block(0, j, x.rows, 1)),
                                       address_of(before.block(0, order[j], x.rows, 1)), bytes_in(x.rows, x),
                                       stream_),
            "copy a column");
    }
  }

  /// A power of two near the norm of a Hermitian matrix, from its product with an irregular vector.
  double rough_norm(const Matrix& a, char uplo) {
    const Matrix x = solver_.scratch(a.dtype, a.rows, 1);
    const Matrix y = solver_.scratch(a.dtype, a.rows, 1);
    std::vector<double> numbers(static_cast<size_t>(real_parts_of(x).rows));
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::cos(static_cast<double>(i * i));
    upload(stream_, numbers, x);
    blas_.run(stream_,
              {plugin::is_complex(a.dtype) ? "hemm" : "symm", uplo == 'U' ? "LU" : "LL", 1, a, x, 0, y});
    double largest = 0;
    for (const double each : numbers_in(real_parts_of(y), std::ssize(numbers)))
      largest = std::max(largest, std::abs(each));
    return std::isnormal(largest) ? std::exp2(std::logb(largest)) : 1;
  }

  // cuSOLVER's vectors lose their orthogonality if the matrix is tiny, long before LAPACK would scale it. And
  // it may leave the eigenvalues of a cluster out of order.
  void find_eigenvalues(const Matrix& a, const Matrix& w) {
    make_diagonal_real(a);
    const double norm = rough_norm(a, mode(1));
    blas_.scale(stream_, a, 1 / norm);
    solver_.syevd(mode(), mode(1), a, w, info_);
    blas_.scale(stream_, w, norm);
    const std::vector<double> values = numbers_in(w, w.rows);
    if (std::ranges::is_sorted(values) || std::ranges::any_of(values, [](double x) { return std::isnan(x); }))
      return;
    std::vector<int64_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t index) { return values[index]; });
    Matrix row = w.block(0, 0, 1, w.rows);
    row.leading = 1;
    permute_columns(row, order);
    if (mode() == 'V') permute_columns(a, order);
  }

  // With b = u' u, these are the eigenvalues of u'^-1 a u^-1 in a problem of type 1, and otherwise of u a u'.
  // The vectors are u^-1 times that matrix's, or in type 3 u' times them.
  void find_generalised_eigenvalues() {
    const Matrix a = output(0);
    const Matrix b = output(1);
    const char uplo = mode(1);
    make_diagonal_real(b);
    solver_.potrf(uplo, b, info_);
    if (has_failed()) return;
    const Matrix reduced = solver_.scratch(a.dtype, a.rows, a.rows);
    const char type = mode(2);
    const auto apply_u = [&](bool is_inverse, char side, bool is_adjoint) {
      apply_triangle(is_inverse ? "trsm" : "trmm",
                     std::string{side, uplo, is_adjoint == (uplo == 'U') ? adjoint() : 'N', 'N'}, b, reduced);
    };
    make_diagonal_real(a);
    blas_.run(stream_, {is_complex() ? "hemm" : "symm", std::string{'L', uplo}, 1, a,
                        identity(a.dtype, a.rows), 0, reduced});
    apply_u(type == '1', 'L', type == '1');
    apply_u(type == '1', 'R', type != '1');
    find_eigenvalues(reduced, output(2));
    apply_u(type != '3', 'L', type == '3');
    blas_.copy(stream_, reduced, a);
  }

  /// Destroys `a`. The values have no gaps.
  Matrix general_eigenvalues(const Matrix& a, const Matrix& vectors) {
    const Matrix values = solver_.scratch(a.dtype, a.rows, output(1).columns);
    solver_.geev(a, values, vectors, info_);
    return values;
  }

  [[nodiscard]] Spectrum spectrum_in(const Matrix& values) const {
    const int64_t n = values.rows;
    const std::vector<double> x = numbers_in(real_parts_of(values), 2 * n);
    Spectrum spectrum(static_cast<size_t>(n));
    for (int64_t i = 0; i < n; ++i)
      spectrum[i] = {x[is_complex() ? 2 * i : i], x[is_complex() ? (2 * i) + 1 : n + i]};
    return spectrum;
  }

  // cuSOLVER finds no left eigenvectors. They are the right ones of the adjoint, which come in another order.
  void find_general_eigenvalues() {
    const Matrix a = output(0);
    const auto room = [&] { return solver_.scratch(a.dtype, a.rows, a.rows); };
    const bool wants_left = mode() == 'B';
    const Matrix transposed = wants_left ? room() : a;
    if (wants_left) blas_.copy(stream_, a, transposed, adjoint());
    const Matrix values = general_eigenvalues(a, output(2));
    blas_.copy(stream_, values, output(1));
    if (!wants_left || has_failed()) return;

    const Matrix left = room();
    const Spectrum spectrum = spectrum_in(values);
    // The difference between the two spectra adds to the vectors' residuals. This keeps those of a small
    // matrix within LAPACK's test ratios, and the host judges those of a large one.
    const double share = std::max(8.0, std::pow(a.rows, 2) / 32) * std::max(DBL_EPSILON, negligible_share_);
    const std::vector<int64_t> places = places_of_conjugates(
        spectrum, spectrum_in(general_eigenvalues(transposed, left)), !is_complex(), share);
    if (places.empty()) return set_info(1);
    for (int64_t i = 0; i < a.rows; ++i) {
      const Matrix column = output(3).block(0, i, a.rows, 1);
      blas_.copy(stream_, left.block(0, places[i], a.rows, 1), column);
      if (!is_complex() && spectrum[i].imag() < 0) blas_.scale(stream_, column, -1);
    }
  }

  // By the polar decomposition, which is mostly products. Even with vectors it takes half the time of
  // cuSOLVER's gesvd without them. But it perturbs a singular matrix, which gesvd does not.
  void decompose(char jobz, const Matrix& tall, const Matrix& s, const Matrix& u, const Matrix& v) {
    const Matrix copy = solver_.scratch(tall.dtype, tall.rows, tall.columns);
    blas_.copy(stream_, tall, copy);
    const double perturbation = solver_.gesvdp(jobz, copy, s, u, v, info_);
    if (perturbation == 0 || perturbation < negligible_share_ * numbers_in(s, 1)[0]) return;
    if (std::string_view(kernel_.operation) == "gelsd") return set_info(1);  // `fit` needs full rank
    const Matrix vt = copy.block(0, 0, v.rows, v.rows);
    solver_.gesvd(jobz, tall, s, u, vt, info_);
    if (jobz != 'N') blas_.copy(stream_, vt, v, 'C');
  }

  void decompose_without_vectors(const Matrix& square, const Matrix& s) {
    const auto room = [&] { return solver_.scratch(square.dtype, square.rows, square.rows); };
    decompose('N', square, s, room(), room());
  }

  /// Factors the matrix or its adjoint, whichever is tall, and finds its singular values.
  Qr factor_with_singular_values(const Matrix& a, const Matrix& s) {
    const Matrix tall = made_tall(a);
    const int64_t order = tall.columns;
    const Qr qr{tall, solver_.scratch(a.dtype, order, 1), tall.block(0, 0, order, order)};
    solver_.geqrf(tall, qr.tau, unread_info());
    const Matrix r_alone = identity(a.dtype, order);
    apply_triangle("trmm", "LUNN", qr.r, r_alone);
    decompose_without_vectors(r_alone, s);
    return qr;
  }

  void find_singular_values() {
    const Matrix a = output(0);
    if (a.rows == a.columns) return decompose_without_vectors(a, output(1));
    factor_with_singular_values(a, output(1));
  }

  void find_singular_vectors() {
    const Matrix a = output(0);
    const Matrix wanted_u = output(2);
    const Matrix vt = output(3);
    // cuSOLVER writes to the gaps between the columns of the vectors too.
    const bool has_gaps = wanted_u.leading != wanted_u.rows;
    const Matrix u = has_gaps ? solver_.scratch(a.dtype, wanted_u.rows, wanted_u.columns) : wanted_u;
    const Matrix v = solver_.scratch(a.dtype, vt.columns, vt.rows);
    const bool is_tall = a.rows >= a.columns;
    decompose('V', made_tall(a), output(1), is_tall ? u : v, is_tall ? v : u);
    blas_.copy(stream_, v, vt, 'C');
    if (has_gaps) blas_.copy(stream_, u, wanted_u);
  }

  void fit() {
    const Matrix a = output(0);
    const Matrix b = output(1);
    const auto [reflectors, tau, r] = factor_with_singular_values(a, output(2));
    const Matrix top = b.block(0, 0, r.rows, b.columns);
    if (a.rows >= a.columns) {
      solver_.ormqr('L', adjoint(), reflectors, tau, b, unread_info());
      apply_triangle("trsm", "LUNN", r, top);
    } else {  // the shortest of the many solutions
      apply_triangle("trsm", std::string{'L', 'U', adjoint(), 'N'}, r, top);
      clear(stream_, b.block(r.rows, 0, b.rows - r.rows, b.columns));
      solver_.ormqr('L', 'N', reflectors, tau, b, unread_info());
    }
  }

  Cusolver& solver_;
  Blas& blas_;
  CUstream stream_;
  const shunt_kernel& kernel_;
  Matrix info_;
  std::vector<Matrix> operands_;  ///< the inputs, and then the outputs
  double negligible_share_ = 0;   ///< of the largest singular value: what the result's rounding would hide
};

}  // namespace

// cuSOLVER calls a cuBLAS of its own, which cannot be made pedantic.
bool Lapack::supports(const shunt_kernel& kernel) {
  return Call::routine_for(kernel) != nullptr && plugin::every_matrix(kernel, plugin::has_int32_indices) &&
         !((plugin::is_double(kernel.outputs[0].dtype) || is_widened(kernel)) &&
           is_precision_overridden(true));
}

void Lapack::run(CUstream stream, const shunt_kernel& kernel, const Convert& convert) {
  const std::lock_guard lock(mutex_);
  Call call(solver_, blas_, stream, kernel);
  is_widened(kernel) ? call.run_widened(convert) : call.run();
}

}  // namespace shunt::cuda
