// sgemm and dgemm, under every name that programs bind them by.
//
// Integers are passed on as 64 bits whatever the library takes: on a little-endian machine, one that takes 32
// reads the low half, in a register and through a pointer alike.
#include <bit>
#include <type_traits>

#include "frontends/blas/preload/bindings.hpp"
#include "frontends/blas/preload/counts.hpp"
#include "frontends/blas/preload/guest.hpp"

namespace shunt::blas {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8);

// The last two are the hidden lengths of the strings. Some callers leave them out, so they are never read,
// and some libraries need them, so they are always supplied.
template <class T>
using FortranGemm = void(const char*, const char*, const void*, const void*, const void*, const T*, const T*,
                         const void*, const T*, const void*, const T*, T*, const void*, size_t, size_t);
template <class T>
using CblasGemm = void(int, int, int, int64_t, int64_t, int64_t, T, const T*, int64_t, const T*, int64_t, T,
                       T*, int64_t);

constexpr int row_major = 101;
constexpr int column_major = 102;
constexpr int no_transpose = 111;
constexpr int transpose = 112;
constexpr int conjugate_transpose = 113;

template <class T>
constexpr shunt_dtype dtype_of = std::is_same_v<T, float> ? SHUNT_FLOAT32 : SHUNT_FLOAT64;

/// Set while a call is being served. The reference CBLAS, for one, calls `dgemm_` from `cblas_dgemm`.
thread_local bool is_inside_a_call = false;

/// Read as row-major, the column-major c = a b is c' = b' a'.
GemmCall from_column_major(GemmCall call) {
  return {call.dtype, call.n, call.m, call.k, call.alpha, call.beta, call.b, call.a, call.c, call.c_leading};
}

bool has_valid_sizes(const GemmCall& call) {
  const auto spans = [](int64_t leading, int64_t row_length) {
    return leading >= 1 && leading >= row_length;
  };
  return call.m >= 0 && call.n >= 0 && call.k >= 0 &&
         spans(call.a.leading, call.a.transposed ? call.m : call.k) &&
         spans(call.b.leading, call.b.transposed ? call.k : call.n) && spans(call.c_leading, call.n);
}

/// The usual small call: with nothing to count, it need not even be checked.
[[gnu::always_inline]] inline bool passes_unseen(const Original& original, int64_t m, int64_t n, int64_t k) {
  return ledger == nullptr &&
         multiplications(m, n, k) < original.fewest_to_plan.load(std::memory_order_relaxed);
}

/// `forward` makes the call on the original exactly as it came.
template <class Forward>
[[gnu::always_inline]] inline void serve(Original& original, const GemmCall& call, bool has_valid_modes,
                                         const Forward& forward) {
  // The error handler of R or Octave never returns, so an invalid call must leave nothing to undo.
  if (is_inside_a_call || !has_valid_modes || !has_valid_sizes(call)) {
    if (!is_inside_a_call) count_call(call.dtype, Kept::invalid);
    forward();
    return;
  }
  is_inside_a_call = true;
  const uint64_t size = multiplications(call);
  // With alpha = 0 the inputs are not read, and need not even exist.
  const bool is_empty = size == 0 || call.alpha == 0;
  if (is_empty || size < original.fewest_to_plan.load(std::memory_order_relaxed)) {
    count_call(call.dtype, is_empty ? Kept::empty : Kept::small);
    forward();
  } else {
    make_large_call(original, GemmCall(call));
  }
  is_inside_a_call = false;
}

template <class T>
void run_fortran(const Original& original, const GemmCall& call) {
  const auto alpha = static_cast<T>(call.alpha);
  const auto beta = static_cast<T>(call.beta);
  reinterpret_cast<FortranGemm<T>*>(original.function)(
      call.b.transposed ? "T" : "N", call.a.transposed ? "T" : "N", &call.n, &call.m, &call.k, &alpha,
      static_cast<const T*>(call.b.data), &call.b.leading, static_cast<const T*>(call.a.data),
      &call.a.leading, &beta, static_cast<T*>(call.c), &call.c_leading, 1, 1);
}

template <class T>
void run_cblas(const Original& original, const GemmCall& call) {
  reinterpret_cast<CblasGemm<T>*>(original.function)(
      row_major, call.a.transposed ? transpose : no_transpose, call.b.transposed ? transpose : no_transpose,
      call.m, call.n, call.k, static_cast<T>(call.alpha), static_cast<const T*>(call.a.data), call.a.leading,
      static_cast<const T*>(call.b.data), call.b.leading, static_cast<T>(call.beta), static_cast<T*>(call.c),
      call.c_leading);
}

template <class T>
[[gnu::always_inline]] inline void fortran_gemm(Original& original, const char* mode_a, const char* mode_b,
                                                const void* m, const void* n, const void* k, const T* alpha,
                                                const T* a, const void* lda, const T* b, const void* ldb,
                                                const T* beta, T* c, const void* ldc) {
  const auto integer = [wide = original.has_wide_integers](const void* address) -> int64_t {
    return wide ? *static_cast<const int64_t*>(address) : *static_cast<const int32_t*>(address);
  };
  const auto forward = [&] {
    reinterpret_cast<FortranGemm<T>*>(original.function)(mode_a, mode_b, m, n, k, alpha, a, lda, b, ldb, beta,
                                                         c, ldc, 1, 1);
  };
  if (passes_unseen(original, integer(m), integer(n), integer(k))) return forward();
  const auto lower = [](const char* mode) { return *mode | 0x20; };
  const auto is_mode = [&](const char* mode) {
    return lower(mode) == 'n' || lower(mode) == 't' || lower(mode) == 'c';
  };
  const GemmCall call = from_column_major({dtype_of<T>,
                                           integer(m),
                                           integer(n),
                                           integer(k),
                                           *alpha,
                                           *beta,
                                           {a, integer(lda), lower(mode_a) != 'n'},
                                           {b, integer(ldb), lower(mode_b) != 'n'},
                                           c,
                                           integer(ldc)});
  serve(original, call, is_mode(mode_a) && is_mode(mode_b), forward);
}

template <class T>
[[gnu::always_inline]] inline void cblas_gemm(Original& original, int layout, int mode_a, int mode_b,
                                              int64_t m, int64_t n, int64_t k, T alpha, const T* a,
                                              int64_t lda, const T* b, int64_t ldb, T beta, T* c,
                                              int64_t ldc) {
  // The upper half of a 32-bit argument holds anything.
  const auto integer = [wide = original.has_wide_integers](int64_t bits) -> int64_t {
    return wide ? bits : static_cast<int32_t>(bits);
  };
  const auto forward = [&] {
    reinterpret_cast<CblasGemm<T>*>(original.function)(layout, mode_a, mode_b, m, n, k, alpha, a, lda, b, ldb,
                                                       beta, c, ldc);
  };
  if (passes_unseen(original, integer(m), integer(n), integer(k))) return forward();
  const auto is_mode = [](int mode) { return mode >= no_transpose && mode <= conjugate_transpose; };
  const GemmCall call{dtype_of<T>,
                      integer(m),
                      integer(n),
                      integer(k),
                      alpha,
                      beta,
                      {a, integer(lda), mode_a != no_transpose},
                      {b, integer(ldb), mode_b != no_transpose},
                      c,
                      integer(ldc)};
  const bool has_valid_modes =
      (layout == row_major || layout == column_major) && is_mode(mode_a) && is_mode(mode_b);
  serve(original, layout == row_major ? call : from_column_major(call), has_valid_modes, forward);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define SHUNT_FORTRAN_GEMM(T, name, plain_name, integers)                                                   \
  extern "C" [[gnu::visibility("default")]] void name(                                                      \
      const char* mode_a, const char* mode_b, const void* m, const void* n, const void* k, const T* alpha,  \
      const T* a, const void* lda, const T* b, const void* ldb, const T* beta, T* c, const void* ldc) {     \
    static constinit Symbol symbol{#name, #plain_name, integers, run_fortran<T>, nullptr};                  \
    fortran_gemm(original_for(symbol, __builtin_return_address(0)), mode_a, mode_b, m, n, k, alpha, a, lda, \
                 b, ldb, beta, c, ldc);                                                                     \
  }

#define SHUNT_CBLAS_GEMM(T, name, plain_name, integers)                                                      \
  extern "C" [[gnu::visibility("default")]] void name(                                                       \
      int layout, int mode_a, int mode_b, int64_t m, int64_t n, int64_t k, T alpha, const T* a, int64_t lda, \
      const T* b, int64_t ldb, T beta, T* c, int64_t ldc) {                                                  \
    static constinit Symbol symbol{#name, #plain_name, integers, run_cblas<T>, nullptr};                     \
    cblas_gemm(original_for(symbol, __builtin_return_address(0)), layout, mode_a, mode_b, m, n, k, alpha, a, \
               lda, b, ldb, beta, c, ldc);                                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define SHUNT_SPELLING(prefix, suffix, integers)                              \
  SHUNT_FORTRAN_GEMM(float, prefix##sgemm_##suffix, sgemm_, integers)         \
  SHUNT_FORTRAN_GEMM(double, prefix##dgemm_##suffix, dgemm_, integers)        \
  SHUNT_CBLAS_GEMM(float, prefix##cblas_sgemm##suffix, cblas_sgemm, integers) \
  SHUNT_CBLAS_GEMM(double, prefix##cblas_dgemm##suffix, cblas_dgemm, integers)

SHUNT_SPELLING(, , Integers::as_the_library_has_them)  // Debian, conda, R, Octave
SHUNT_SPELLING(, 64_, Integers::wide)                  // NumPy 1 from pip, Julia
SHUNT_SPELLING(scipy_, , Integers::narrow)             // SciPy from pip
SHUNT_SPELLING(scipy_, 64_, Integers::wide)            // NumPy 2 from pip

}  // namespace shunt::blas
