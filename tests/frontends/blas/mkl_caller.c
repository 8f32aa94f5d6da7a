/* Calls a routine by each name that mkl.h has for it, and prints the results. */
#include <stdint.h>
#include <stdio.h>

enum { COLUMN_MAJOR = 102, NO_TRANSPOSE = 111 };

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming) */
#define DEFINE_CALLS(Int, suffix)                                                                         \
  typedef void Gemm##suffix(const char*, const char*, const Int*, const Int*, const Int*, const double*,  \
                            const double*, const Int*, const double*, const Int*, const double*, double*, \
                            const Int*);                                                                  \
  extern Gemm##suffix dgemm##suffix, DGEMM##suffix, dgemm##suffix##_;                                     \
  void cblas_dgemm##suffix(int, int, int, Int, Int, Int, double, const double*, Int, const double*, Int,  \
                           double, double*, Int);                                                         \
  Int LAPACKE_dpotrs##suffix(int, char, Int, Int, const double*, Int, double*, Int);                      \
  static Gemm##suffix* volatile in_a_table##suffix = DGEMM##suffix;                                       \
                                                                                                          \
  static void call_all##suffix(void) {                                                                    \
    /* Whoever reads too wide an integer finds nonsense. */                                               \
    const Int n[] = {2, -1};                                                                              \
    const double one = 1;                                                                                 \
    const double a[] = {2, 0, 0, 4};                                                                      \
    const double b[] = {2, 4, 8, 16};                                                                     \
    double c[4] = {0};                                                                                    \
    dgemm##suffix("N", "N", n, n, n, &one, a, n, b, n, &one, c, n);                                       \
    dgemm##suffix##_("N", "N", n, n, n, &one, a, n, b, n, &one, c, n);                                    \
    in_a_table##suffix("N", "N", n, n, n, &one, a, n, b, n, &one, c, n);                                  \
    cblas_dgemm##suffix(COLUMN_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, 2, 2, 2, 1, a, 2, b, 2, 1, c, 2);       \
    const Int info = LAPACKE_dpotrs##suffix(COLUMN_MAJOR, 'U', 2, 2, a, 2, c, 2);                         \
    printf("%g %g %g %g %ld\n", c[0], c[1], c[2], c[3], (long)info);                                      \
  }

DEFINE_CALLS(INTEGER, )
DEFINE_CALLS(int64_t, _64)
/* NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming) */

int main(void) {
  call_all();
  call_all_64();
  return fflush(stdout);
}
