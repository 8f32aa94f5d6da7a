/* Asks for one routine that no library has and one that a BLAS has, in each way that programs do. It calls
 * whatever it finds. Its arguments are a BLAS that it opens for itself, and a library made of this same file.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#include "spelling.h"

typedef void Gemm(FORTRAN_PARAMETERS(double));
extern Gemm dgemm_ __attribute__((weak));
extern Gemm scipy_dgemm_64_ __attribute__((weak));

static void try_out(Gemm* gemm) {
  const integer one = 1;
  const double alpha = 1;
  const double a = 2;
  const double b = 3;
  double c = 0;
  if (gemm != NULL) gemm("N", "N", &one, &one, &one, &alpha, &a, &one, &b, &one, &alpha, &c, &one);
  puts(gemm == NULL ? "absent" : (c == 6 ? "found" : "wrong"));
}

__attribute__((constructor)) static void try_weak_references(void) {
  try_out(scipy_dgemm_64_);
  try_out(dgemm_);
}

#ifndef LATE
int main(int count, char** arguments) {
  dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
  try_out((Gemm*)dlsym(RTLD_DEFAULT, "scipy_dgemm_64_"));
  try_out((Gemm*)dlsym(RTLD_DEFAULT, "dgemm_"));
  try_out((Gemm*)dlsym(RTLD_NEXT, "scipy_dgemm_64_"));
  try_out((Gemm*)dlsym(RTLD_NEXT, "dgemm_"));
  void* late = dlopen(arguments[count - 1], RTLD_NOW);
  ((void (*)(void))dlsym(late, "look_in_own_scope"))();
  return 0;
}
#else
/* Only a dlsym that knows its caller finds what lies in a library that is not global. */
__attribute__((visibility("default"))) void look_in_own_scope(void) {
  puts(dlsym(RTLD_DEFAULT, "look_in_own_scope") != NULL ? "own" : "lost");
}
#endif
