/* A library that hides its Fortran routines, and with CALLER a program that uses it. */
#include <math.h>
#include <stdio.h>

/* NOLINTBEGIN(readability-identifier-naming) */
int LAPACKE_dpotrf(int layout, char uplo, int n, double* a, int leading);

#ifdef CALLER
int main(void) {
  double a = 9;
  const int info = LAPACKE_dpotrf(102, 'L', 1, &a, 1);
  printf("%d %g\n", info, a);
}
#else
int LAPACKE_dpotrf(int layout, char uplo, int n, double* a, int leading) {
  *a = sqrt(*a);
  return layout == 102 && uplo == 'L' && n == 1 && leading == 1 ? 0 : -1;
}
#endif
/* NOLINTEND(readability-identifier-naming) */
