#include "backends/cuda/lapack.hpp"

namespace shunt::cuda {
namespace {

using plugin::Matrix;

CUdeviceptr address_of(const Matrix& matrix) { return reinterpret_cast<CUdeviceptr>(matrix.data()); }
size_t bytes_in(int64_t elements, const Matrix& matrix) {
  return static_cast<size_t>(elements) * shunt_dtype_bytes(matrix.dtype);
}

class Call {
 public:
  Call(Cusolver& solver, Blas& blas, CUstream stream, const shunt_kernel& kernel)
      : solver_(solver),
        blas_(blas),
        stream_(stream),
        kernel_(kernel),
        info_(output(kernel.output_count - 1)) {
    solver_.begin(stream);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { solver_.end(); }

  void run() {
    try {
      dispatch();
    } catch (const Cusolver::Refusal&) {
      set_info(1);  // an error would bar the routine at every size
    }
  }

 private:
  void dispatch() {
    const std::string_view name = kernel_.operation;
    const char* modes = kernel_.modes;
    set_info(0);  // some routines write it only if they fail
    if (name == "potrf" || name == "posv" || name == "syevd") make_diagonal_real(output(0));

    if (name == "getrf" || name == "gesv") solver_.getrf(output(0), output(1), info_);
    if (name == "gesv") solver_.getrs('N', output(0), output(1), output(2), unread_info());
    if (name == "getrs") solver_.getrs(modes[0], input(0), input(1), output(0), info_);
    if (name == "getri") invert(output(0), input(0));
    if (name == "potrf" || name == "posv") solver_.potrf(modes[0], output(0), info_);
    if (name == "posv") solver_.potrs(modes[0], output(0), output(1), unread_info());
    if (name == "potrs") solver_.potrs(modes[0], input(0), output(0), info_);
    if (name == "syevd") solver_.syevd(modes[0], modes[1], output(0), output(1), info_);
    if (name == "geqrf") solver_.geqrf(output(0), output(1), info_);
    if (name == "orgqr") solver_.orgqr(output(0), input(0), info_);
    if (name == "gesdd") modes[0] == 'N' ? find_singular_values() : find_singular_vectors();
    if (name == "gelsd") fit();
  }

  struct Qr {
    Matrix reflectors;
    Matrix tau;
    Matrix r;
  };

  [[nodiscard]] Matrix input(int index) const { return Matrix(kernel_.inputs[index]); }
  [[nodiscard]] Matrix output(int index) const { return Matrix(kernel_.outputs[index]); }
  /// For a step that cannot fail, and must not hide the failure of another.
  Matrix unread_info() { return solver_.scratch(SHUNT_INT32, 1, 1); }

  void set_info(unsigned value) const {
    check(driver().cuMemsetD32Async(address_of(info_), value, 1, stream_), "set a status");
  }

  void clear(CUdeviceptr address, size_t pitch, size_t run_bytes, int64_t runs) const {
    check(driver().cuMemsetD2D8Async(address, pitch, 0, run_bytes, static_cast<size_t>(runs), stream_),
          "clear memory");
  }
  void clear(const Matrix& x) const {
    clear(address_of(x), bytes_in(x.leading, x), bytes_in(x.rows, x), x.columns);
  }

  // LAPACK never reads those imaginary parts, so callers need not set them.
  void make_diagonal_real(const Matrix& a) const {
    const size_t half = bytes_in(1, a) / 2;
    if (plugin::is_complex(a.dtype)) clear(address_of(a) + half, bytes_in(a.leading + 1, a), half, a.rows);
  }

  Matrix identity(shunt_dtype dtype, int64_t order) {
    const Matrix x = solver_.scratch(dtype, order, order);
    clear(x);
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
    blas_.copy(stream_, a, tall, 'T');
    return tall;
  }

  void apply_triangle(std::string_view routine, std::string_view modes, const Matrix& r, const Matrix& x) {
    blas_.run(stream_, {routine, modes, 1, r, {}, 0, x});
  }

  // LAPACK's inverse x makes x a - 1 small, which solving a x = 1 does not. Solving a' x' = 1 does.
  void invert(const Matrix& lu, const Matrix& pivots) {
    const Matrix transposed = identity(lu.dtype, lu.rows);
    solver_.getrs('T', lu, pivots, transposed, info_);
    blas_.copy(stream_, transposed, lu, 'T');
  }

  // By the polar decomposition, which is mostly products. Even with vectors it takes half the time of
  // cuSOLVER's gesvd without them.
  void decompose(char jobz, const Matrix& tall, const Matrix& s, const Matrix& u, const Matrix& v) {
    if (!solver_.gesvdp(jobz, tall, s, u, v, info_)) set_info(1);
  }

  void decompose_without_vectors(const Matrix& square, const Matrix& s) {
    const auto room = [&] { return solver_.scratch(square.dtype, square.rows, square.rows); };
    decompose('N', square, s, room(), room());
  }

  /// Factors the matrix or its transpose, whichever is tall, and finds its singular values.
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
    blas_.copy(stream_, v, vt, 'T');
    if (has_gaps) blas_.copy(stream_, u, wanted_u);
  }

  void fit() {
    const Matrix a = output(0);
    const Matrix b = output(1);
    const auto [reflectors, tau, r] = factor_with_singular_values(a, output(2));
    const Matrix top = b.block(0, 0, r.rows, b.columns);
    if (a.rows >= a.columns) {
      solver_.ormqr('T', reflectors, tau, b, unread_info());
      apply_triangle("trsm", "LUNN", r, top);
    } else {  // the shortest of the many solutions
      apply_triangle("trsm", "LUTN", r, top);
      clear(b.block(r.rows, 0, b.rows - r.rows, b.columns));
      solver_.ormqr('N', reflectors, tau, b, unread_info());
    }
  }

  Cusolver& solver_;
  Blas& blas_;
  CUstream stream_;
  const shunt_kernel& kernel_;
  Matrix info_;
};

}  // namespace

void Lapack::run(CUstream stream, const shunt_kernel& kernel) {
  const std::lock_guard lock(mutex_);
  Call(solver_, blas_, stream, kernel).run();
}

}  // namespace shunt::cuda
