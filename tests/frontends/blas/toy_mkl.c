/* Has MKL's names for two routines, in both widths of integers. As in MKL, the names of one routine share an
 * address, and LAPACKE calls Fortran by a name of its own. */
#include <stdint.h>

long toy_calls;

/* NOLINTBEGIN(bugprone-macro-parentheses,misc-unused-parameters,readability-identifier-naming) */
#define ALIAS(name, of) ALIAS_EXPANDED(name, of)
#define ALIAS_EXPANDED(name, of) extern __typeof__(of) name __attribute__((alias(#of)));

/* Each takes only the modes that the test gives it. */
#define DEFINE_ROUTINES(Int, suffix)                                                                        \
  void cblas_dgemm##suffix(int layout, int mode_a, int mode_b, Int m, Int n, Int k, double alpha,           \
                           const double* a, Int lda, const double* b, Int ldb, double beta, double* c,      \
                           Int ldc) {                                                                       \
    multiply(m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);                                                 \
  }                                                                                                         \
  void dgemm##suffix##_(const char* mode_a, const char* mode_b, const Int* m, const Int* n, const Int* k,   \
                        const double* alpha, const double* a, const Int* lda, const double* b,              \
                        const Int* ldb, const double* beta, double* c, const Int* ldc) {                    \
    multiply(*m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);                                         \
  }                                                                                                         \
  ALIAS(dgemm##suffix, dgemm##suffix##_)                                                                    \
  ALIAS(DGEMM##suffix, dgemm##suffix##_)                                                                    \
  void dpotrs##suffix##_(const char* uplo, const Int* n, const Int* count, const double* a, const Int* lda, \
                         double* b, const Int* ldb, Int* info) {                                            \
    solve_diagonal(*n, *count, a, *lda, b, *ldb);                                                           \
    *info = 0;                                                                                              \
  }                                                                                                         \
  ALIAS(mkl_lapack__dpotrs##suffix##_, dpotrs##suffix##_)                                                   \
  Int LAPACKE_dpotrs##suffix(int layout, char uplo, Int n, Int count, const double* a, Int lda, double* b,  \
                             Int ldb) {                                                                     \
    Int info[] = {-1, -1};                                                                                  \
    mkl_lapack__dpotrs##suffix##_(&uplo, &n, &count, a, &lda, b, &ldb, info);                               \
    return info[1] == -1 ? info[0] : -2;                                                                    \
  }

static void multiply(int64_t m, int64_t n, int64_t k, double alpha, const double* a, int64_t lda,
                     const double* b, int64_t ldb, double beta, double* c, int64_t ldc) {
  ++toy_calls;
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < m; ++i) {
      double total = 0;
      for (int64_t l = 0; l < k; ++l) total += a[i + (l * lda)] * b[l + (j * ldb)];
      c[i + (j * ldc)] = (alpha * total) + (beta * c[i + (j * ldc)]);
    }
  }
}

static void solve_diagonal(int64_t n, int64_t count, const double* a, int64_t lda, double* b, int64_t ldb) {
  ++toy_calls;
  for (int64_t j = 0; j < count; ++j) {
    for (int64_t i = 0; i < n; ++i) b[i + (j * ldb)] /= a[i + (i * lda)] * a[i + (i * lda)];
  }
}

DEFINE_ROUTINES(INTEGER, )
DEFINE_ROUTINES(int64_t, _64)

void ilaver_(INTEGER* major, INTEGER* minor, INTEGER* patch) { *major = *minor = *patch = 3; }
/* NOLINTEND(bugprone-macro-parentheses,misc-unused-parameters,readability-identifier-naming) */
