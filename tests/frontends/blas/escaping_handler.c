/* A program whose error handler never returns, like R's. It makes an invalid call of the size that it is
 * given, and then a valid one from deeper in the stack. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

void dpotrf_(const char* uplo, const int* n, double* a, const int* lda, int* info, size_t length);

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

int main(int count, char** arguments) {
  if (count != 2) return 2;
  for (int i = 0; i < 400 * 400; i += 401) matrix[i] = 9;
  if (setjmp(top_level) == 0) factor((int)strtol(arguments[1], NULL, 10), 1, 0);
  factor(400, 400, 3);
  printf("%g\n", matrix[0]);
  return 0;
}
