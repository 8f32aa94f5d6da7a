// The BLAS and LAPACK operations of <shunt/kernel.h>, in the terms that libraries take them in.
#pragma once

#include <shunt/kernel.h>

#include <algorithm>
#include <array>
#include <complex>
#include <span>
#include <string_view>

namespace shunt::plugin {

constexpr bool is_complex(shunt_dtype dtype) { return dtype == SHUNT_COMPLEX64 || dtype == SHUNT_COMPLEX128; }
constexpr bool is_double(shunt_dtype dtype) { return dtype == SHUNT_FLOAT64 || dtype == SHUNT_COMPLEX128; }
constexpr bool is_blas_type(shunt_dtype dtype) {
  return dtype == SHUNT_FLOAT32 || is_double(dtype) || is_complex(dtype);
}
/// 0 to 3, for s, d, c and z.
constexpr size_t type_index(shunt_dtype dtype) {
  return (is_complex(dtype) ? 2 : 0) + (is_double(dtype) ? 1 : 0);
}

/// It lies column by column.
struct Matrix {
  Matrix() = default;
  Matrix(shunt_buffer* memory, shunt_dtype type, int64_t height, int64_t width)
      : buffer(memory), dtype(type), rows(height), columns(width), leading(height) {}
  explicit Matrix(const shunt_tensor& tensor)
      : Matrix(tensor.buffer, tensor.dtype, tensor.shape[0], tensor.shape[1]) {
    offset = tensor.offset;
    // The stride of a lone column means nothing, but BLAS checks it.
    if (columns > 1) leading = tensor.strides[1];
  }

  [[nodiscard]] Matrix block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    Matrix part = *this;
    part.offset += row + (column * leading);
    part.rows = height;
    part.columns = width;
    return part;
  }

  /// For backends whose buffers are addresses.
  [[nodiscard]] void* data() const {
    return reinterpret_cast<char*>(buffer) + (static_cast<size_t>(offset) * shunt_dtype_bytes(dtype));
  }

  shunt_buffer* buffer = nullptr;
  int64_t offset = 0;  ///< in elements
  shunt_dtype dtype = SHUNT_FLOAT64;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t leading = 0;
};

/// A scalar for a library that takes it by address. The address serves for the real part alone too.
class Number {
 public:
  Number(std::complex<double> value, shunt_dtype dtype)
      : narrow_(value), wide_(value), is_wide_(is_double(dtype)) {}
  [[nodiscard]] const void* data() const { return is_wide_ ? static_cast<const void*>(&wide_) : &narrow_; }

 private:
  // cuBLAS reads a complex number with one aligned load.
  alignas(8) std::complex<float> narrow_;
  alignas(16) std::complex<double> wide_;
  bool is_wide_;
};

/// A level-3 BLAS kernel. c is m x n, and is the b of trmm and trsm.
struct Level3 {
  /// Routines that take the same arguments.
  enum class Family { gemm, symm, syrk, syr2k, triangular };

  struct Routine {
    std::string_view name;
    Family family;
    bool only_complex;
  };
  static constexpr std::array<Routine, 9> routines{{{"gemm", Family::gemm, false},
                                                    {"symm", Family::symm, false},
                                                    {"hemm", Family::symm, true},
                                                    {"syrk", Family::syrk, false},
                                                    {"herk", Family::syrk, true},
                                                    {"syr2k", Family::syr2k, false},
                                                    {"her2k", Family::syr2k, true},
                                                    {"trmm", Family::triangular, false},
                                                    {"trsm", Family::triangular, false}}};

  static bool includes(const shunt_kernel& kernel) {
    const auto* found = std::ranges::find(routines, kernel.operation, &Routine::name);
    const shunt_dtype dtype = kernel.outputs[0].dtype;
    return found != routines.end() && (found->only_complex ? is_complex(dtype) : is_blas_type(dtype));
  }

  /// For a routine without a b, `second` is ignored.
  Level3(std::string_view routine, std::string_view its_modes, std::complex<double> its_alpha,
         const Matrix& first, const Matrix& second, std::complex<double> its_beta, const Matrix& output)
      : name(routine),
        family(std::ranges::find(routines, routine, &Routine::name)->family),
        modes(its_modes),
        dtype(output.dtype),
        alpha(its_alpha),
        beta(its_beta),
        a(first),
        b(second),
        c(output),
        m(output.rows),
        n(output.columns),
        k(modes[family == Family::gemm ? 0 : 1] == 'N' ? a.columns : a.rows) {}

  explicit Level3(const shunt_kernel& kernel)
      : Level3(kernel.operation, kernel.modes, {kernel.scalars[0].real, kernel.scalars[2].real},
               Matrix(kernel.inputs[0]), Matrix(kernel.inputs[kernel.input_count - 1]),
               {kernel.scalars[1].real, kernel.scalars[3].real}, Matrix(kernel.outputs[0])) {}

  /// Calls `run` with routines that do this one's work in turn. A library that adds all the terms of a long
  /// sum to one total loses far more digits than a CPU's BLAS, which adds them in blocks.
  template <class Run>
  void in_short_sums(const Run& run) const {
    constexpr int64_t terms_in_a_part = 4096;
    if (k <= 2 * terms_in_a_part || family == Family::symm || family == Family::triangular) return run(*this);
    const bool along_a_columns = modes[family == Family::gemm ? 0 : 1] == 'N';
    const bool along_b_columns = family == Family::gemm ? modes[1] != 'N' : along_a_columns;
    for (int64_t first = 0; first < k; first += terms_in_a_part) {
      const int64_t terms = std::min(terms_in_a_part, k - first);
      const auto part_of = [&](const Matrix& x, bool along_columns) {
        return along_columns ? x.block(0, first, x.rows, terms) : x.block(first, 0, terms, x.columns);
      };
      run(Level3(name, modes, alpha, part_of(a, along_a_columns), part_of(b, along_b_columns),
                 first == 0 ? beta : 1, c));
    }
  }

  std::string_view name;
  Family family;
  std::string_view modes;
  shunt_dtype dtype;
  std::complex<double> alpha, beta;
  Matrix a, b, c;
  int64_t m, n, k;
};

/// The commonest LAPACK kernels. `is_lapack` claims the last four in the real types only.
inline constexpr std::array<std::string_view, 12> lapack_routines{
    "getrf", "getrs", "gesv", "getri", "potrf", "potrs", "posv", "syevd", "geqrf", "orgqr", "gesdd", "gelsd"};

inline bool is_lapack(const shunt_kernel& kernel) {
  const shunt_dtype dtype = kernel.outputs[0].dtype;
  const auto* end = lapack_routines.end() - (is_complex(dtype) ? 4 : 0);
  return is_blas_type(dtype) && std::find(lapack_routines.begin(), end, kernel.operation) != end;
}

/// For a backend that both claims and runs routines by one table, whose rows have a `name`. Null if no row
/// suits the kernel.
template <class Row, size_t Count>
const Row* find_routine(const std::array<Row, Count>& table, const shunt_kernel& kernel) {
  const auto* found = std::ranges::find(table, kernel.operation, &Row::name);
  return found != table.end() && is_blas_type(kernel.outputs[0].dtype) ? found : nullptr;
}

/// Whether `holds` is true of every input and output of a routine.
template <class Predicate>
bool every_matrix(const shunt_kernel& kernel, const Predicate& holds) {
  const auto of_tensor = [&](const shunt_tensor& tensor) { return holds(Matrix(tensor)); };
  return std::all_of(kernel.inputs, kernel.inputs + kernel.input_count, of_tensor) &&
         std::all_of(kernel.outputs, kernel.outputs + kernel.output_count, of_tensor);
}
inline bool has_int32_sizes(const Matrix& matrix) {
  return std::max(matrix.leading, matrix.columns) <= INT32_MAX;
}
inline bool has_int32_indices(const Matrix& matrix) {
  return matrix.columns <= (INT32_MAX - matrix.offset) / matrix.leading;
}

}  // namespace shunt::plugin
