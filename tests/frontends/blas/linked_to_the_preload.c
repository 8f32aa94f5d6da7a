/* It is linked to the preload and then, only as needed, to a BLAS. */
#include <dlfcn.h>
#include <stdio.h>

#include "spelling.h"

void dgemm_(FORTRAN_PARAMETERS(double));

int main(void) {
  const integer one = 1;
  const double number = 2;
  double c = 0;
  dgemm_("N", "N", &one, &one, &one, &number, &number, &one, &number, &one, &number, &c, &one);
  const long* calls = dlsym(RTLD_DEFAULT, "toy_calls");
  printf("%ld call of its own library\n", calls != NULL ? *calls : 0);
  return 0;
}
