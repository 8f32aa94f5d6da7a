/* The routines of a BLAS whose names have PREFIX and SUFFIX, and whose integers are INTEGER. */
#ifndef SHUNT_TESTS_SPELLING_H
#define SHUNT_TESTS_SPELLING_H

#include <stdint.h>

#define JOIN_EXPANDED(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_EXPANDED(a, b, c)
#define NAME(routine) JOIN(PREFIX, routine, SUFFIX)

typedef INTEGER integer;

enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102, NO_TRANSPOSE = 111 };

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define FORTRAN_PARAMETERS(T)                                                                              \
  const char *mode_a, const char *mode_b, const integer *m, const integer *n, const integer *k,            \
      const T *alpha, const T *a, const integer *lda, const T *b, const integer *ldb, const T *beta, T *c, \
      const integer *ldc
#define CBLAS_PARAMETERS(T)                                                                              \
  int layout, int mode_a, int mode_b, integer m, integer n, integer k, T alpha, const T *a, integer lda, \
      const T *b, integer ldb, T beta, T *c, integer ldc
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
