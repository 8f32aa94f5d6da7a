/* A library whose `dgemm` is no BLAS routine, and with CALLER a program that uses it. */
#include <stdio.h>

double dgemm(int count, double factor);

#ifdef CALLER
int main(void) { printf("%g\n", dgemm(3, 0.5)); }
#else
double dgemm(int count, double factor) { return count * factor; }
#endif
