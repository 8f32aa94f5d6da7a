/* A program whose error handler never returns, like R's. It makes an invalid call of the size that it is
 * given, or for 0 a fit to NaN, and then a valid call from deeper in the stack. */
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

void dpotrf_(const char* uplo, const int* n, double* a, const int* lda, int* info, size_t length);

void dgelsd_(const int* m, const int* n, const int* count, double* a, const int* lda, double* b,
             const int* ldb, double* s, const double* rcond, int* rank, double* work, const int* lwork,
             int* iwork, int* info);

static jmp_buf top_level;

void xerbla_(const char* routine, const int* argument, size_t length) {
  printf("%.*s %d\n", (int)(length < 6 ? length : 6), routine, *argument);
  longjmp(top_level, 1);
}

static double matrix[400 * 400];

__attribute__((noinline)) static void factor(int n, int leading, int depth) {
  volatile char frame[1000] = {0};
  int info = 0;
  if (depth > 0) {
    factor(n, leading, depth - 1 + frame[0]);
  } else {
    dpotrf_("L", &n, matrix, &leading, &info, 1);
  }
  frame[1] = (char)info;
}

static void fit_to_nan(void) {
  enum { SIDE = 200, ROOM = 100000 };
  static double a[SIDE * SIDE], b[SIDE], s[SIDE], work[ROOM];
  static int integers[ROOM];
  const int side = SIDE, one = 1, room = ROOM;
  const double rcond = -1;
  int rank = 0, info = 0;
  for (int i = 0; i < SIDE * SIDE; ++i) a[i] = NAN;
  dgelsd_(&side, &side, &one, a, &side, b, &side, s, &rcond, &rank, work, &room, integers, &info);
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  for (int i = 0; i < 400 * 400; i += 401) matrix[i] = 9;
  if (setjmp(top_level) == 0) {
    const int size = (int)strtol(arguments[1], NULL, 10);
    size == 0 ? fit_to_nan() : factor(size, 1, 0);
  }
  factor(400, 400, 3);
  printf("%g\n", matrix[0]);
  return 0;
}
