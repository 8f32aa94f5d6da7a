/* A library that finds eigenvalues as it is loaded and unloaded, and when it is asked to. */
#include <stdio.h>

/* NOLINTNEXTLINE(readability-identifier-naming) */
void dsyevd_(const char* job, const char* uplo, const int* n, double* a, const int* leading, double* values,
             double* work, const int* work_length, int* integers, const int* integer_count, int* info);

enum { ORDER = 200, WORK = 3 * ORDER * ORDER };

void print_largest_eigenvalue(void) {
  static double a[ORDER * ORDER];
  static double values[ORDER];
  static double work[WORK];
  static int integers[WORK];
  const int n = ORDER;
  const int length = WORK;
  int info = 0;
  for (int i = 0; i < n * n; ++i) a[i] = i % (n + 1) == 0 ? 2 : 1;
  dsyevd_("V", "L", &n, a, &n, values, work, &length, integers, &length, &info);
  printf("%g\n", values[n - 1]);
}

__attribute__((constructor)) static void begin(void) { print_largest_eigenvalue(); }
__attribute__((destructor)) static void end(void) { print_largest_eigenvalue(); }
