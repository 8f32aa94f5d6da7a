/* A BLAS that counts its calls. As in the reference one, the CBLAS routines call the Fortran ones. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spelling.h"

long toy_delay_microseconds; /* each call takes at least this long, as on a machine whose cores are busy */
long toy_skips_work;         /* as the reference BLAS does with zeros */
_Atomic long toy_calls_waiting;
long toy_calls;
long toy_invalid_calls;
long toy_calls_without_lengths;

static void wait_as_told(void) {
  if (toy_delay_microseconds == 0) return;
  ++toy_calls_waiting;
  usleep(toy_delay_microseconds);
  --toy_calls_waiting;
}

static int is_plain(const char* mode) { return *mode == 'N' || *mode == 'n'; }

static int is_valid(const char* mode_a, const char* mode_b, integer m, integer n, integer k, integer lda,
                    integer ldb, integer ldc) {
  const char* refuses_from = getenv("TOY_REFUSES_FROM");
  if (refuses_from != NULL && m >= strtol(refuses_from, NULL, 10)) return 0;
  return strchr("NnTtCc", *mode_a) != NULL && strchr("NnTtCc", *mode_b) != NULL && m >= 0 && n >= 0 &&
         k >= 0 && lda >= (is_plain(mode_a) ? m : k) && ldb >= (is_plain(mode_b) ? k : n) && ldc >= m;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define DEFINE_GEMM(T, fortran, cblas)                                                                      \
  void fortran(FORTRAN_PARAMETERS(T), size_t length_a, size_t length_b) {                                   \
    wait_as_told();                                                                                         \
    ++toy_calls;                                                                                            \
    toy_calls_without_lengths += length_a != 1 || length_b != 1;                                            \
    if (!is_valid(mode_a, mode_b, *m, *n, *k, *lda, *ldb, *ldc)) {                                          \
      ++toy_invalid_calls;                                                                                  \
      return;                                                                                               \
    }                                                                                                       \
    for (int64_t j = 0; j < *n && !toy_skips_work; ++j) {                                                   \
      for (int64_t i = 0; i < *m; ++i) {                                                                    \
        T total = 0;                                                                                        \
        for (int64_t l = 0; l < *k && *alpha != 0; ++l) {                                                   \
          total += a[is_plain(mode_a) ? i + l * *lda : l + i * *lda] *                                      \
                   b[is_plain(mode_b) ? l + j * *ldb : j + l * *ldb];                                       \
        }                                                                                                   \
        c[i + j * *ldc] = *alpha * total + (*beta == 0 ? 0 : *beta * c[i + j * *ldc]);                      \
      }                                                                                                     \
    }                                                                                                       \
  }                                                                                                         \
  void cblas(CBLAS_PARAMETERS(T)) {                                                                         \
    const char* first = mode_a == NO_TRANSPOSE ? "N" : "T";                                                 \
    const char* second = mode_b == NO_TRANSPOSE ? "N" : "T";                                                \
    if (layout == ROW_MAJOR) {                                                                              \
      fortran(second, first, &n, &m, &k, &alpha, b, &ldb, a, &lda, &beta, c, &ldc, 1, 1);                   \
    } else {                                                                                                \
      fortran(layout == COLUMN_MAJOR ? first : "?", second, &m, &n, &k, &alpha, a, &lda, b, &ldb, &beta, c, \
              &ldc, 1, 1);                                                                                  \
    }                                                                                                       \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_GEMM(float, NAME(sgemm_), NAME(cblas_sgemm))
DEFINE_GEMM(double, NAME(dgemm_), NAME(cblas_dgemm))

void NAME(dscal_)(const integer* n, const double* factor, double* x, const integer* step) {
  for (integer i = 0; i < *n; ++i) x[(int64_t)i * *step] *= *factor;
}
