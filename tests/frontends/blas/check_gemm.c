/* Calls sgemm and dgemm as a C program would, and compares with plain loops. All values are small whole
 * numbers, so every correct result is exact. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "spelling.h"

/* Without the hidden lengths of the strings, as many callers have it. */
void NAME(sgemm_)(FORTRAN_PARAMETERS(float));
void NAME(dgemm_)(FORTRAN_PARAMETERS(double));
void NAME(cblas_sgemm)(CBLAS_PARAMETERS(float));
void NAME(cblas_dgemm)(CBLAS_PARAMETERS(double));

enum { FORTRAN = 0, CANARY = 12345 };

typedef struct Case {
  int form; /* FORTRAN, ROW_MAJOR or COLUMN_MAJOR */
  int is_double;
  int mode_a, mode_b; /* 0 to 2, for N, T and C */
  integer m, n, k, padding;
  double alpha, beta;
} Case;

typedef struct Matrix {
  int is_double;
  int rows_are_contiguous;
  integer leading;
  size_t count;
  void* data;
} Matrix;

static size_t place(const Matrix* x, size_t row, size_t column) {
  return x->rows_are_contiguous ? (row * x->leading) + column : (column * x->leading) + row;
}
static double get(const Matrix* x, size_t i) {
  return x->is_double ? ((double*)x->data)[i] : ((float*)x->data)[i];
}
static void set(Matrix* x, size_t i, double value) {
  if (x->is_double) {
    ((double*)x->data)[i] = value;
  } else {
    ((float*)x->data)[i] = (float)value;
  }
}

static double element(size_t row, size_t column, size_t seed) {
  return (double)(((row * 31) + (column * 17) + (row * column) + seed) % 9) - 4;
}

static Matrix make_matrix(const Case* c, integer rows, integer columns, int transposed, size_t seed,
                          double padding) {
  Matrix x = {c->is_double, (c->form == ROW_MAJOR) != (transposed != 0)};
  const integer length = x.rows_are_contiguous ? columns : rows;
  x.leading = (length > 0 ? length : 1) + c->padding;
  x.count = ((size_t)x.leading * (x.rows_are_contiguous ? rows : columns)) + 1;
  x.data = calloc(x.count, sizeof(double));
  if (x.data == NULL) abort();
  for (size_t i = 0; i < x.count; ++i) set(&x, i, padding);
  for (integer row = 0; row < rows; ++row) {
    for (integer column = 0; column < columns; ++column)
      set(&x, place(&x, row, column), seed == 0 ? NAN : element(row, column, seed));
  }
  return x;
}

static void call(const Case* c, const Matrix* a, const Matrix* b, Matrix* out) {
  const float alpha = (float)c->alpha;
  const float beta = (float)c->beta;
  const char* mode_a = &"NtC"[c->mode_a];
  const char* mode_b = &"nTc"[c->mode_b];
  if (c->form == FORTRAN && c->is_double) {
    NAME(dgemm_)(mode_a, mode_b, &c->m, &c->n, &c->k, &c->alpha, a->data, &a->leading, b->data, &b->leading,
                 &c->beta, out->data, &out->leading);
  } else if (c->form == FORTRAN) {
    NAME(sgemm_)(mode_a, mode_b, &c->m, &c->n, &c->k, &alpha, a->data, &a->leading, b->data, &b->leading,
                 &beta, out->data, &out->leading);
  } else if (c->is_double) {
    NAME(cblas_dgemm)(c->form, NO_TRANSPOSE + c->mode_a, NO_TRANSPOSE + c->mode_b, c->m, c->n, c->k, c->alpha,
                      a->data, a->leading, b->data, b->leading, c->beta, out->data, out->leading);
  } else {
    NAME(cblas_sgemm)(c->form, NO_TRANSPOSE + c->mode_a, NO_TRANSPOSE + c->mode_b, c->m, c->n, c->k, alpha,
                      a->data, a->leading, b->data, b->leading, beta, out->data, out->leading);
  }
}

/* NaN stands wherever the routine must not read, and a canary wherever it must not write. */
static int is_right(const Case* c) {
  const Matrix a = make_matrix(c, c->m, c->k, c->mode_a, 1, NAN);
  const Matrix b = make_matrix(c, c->k, c->n, c->mode_b, 2, NAN);
  Matrix found = make_matrix(c, c->m, c->n, 0, c->beta == 0 ? 0 : 3, CANARY);
  Matrix expected = make_matrix(c, c->m, c->n, 0, 3, CANARY);
  for (integer row = 0; row < c->m; ++row) {
    for (integer column = 0; column < c->n; ++column) {
      double total = 0;
      for (integer i = 0; i < c->k; ++i) total += get(&a, place(&a, row, i)) * get(&b, place(&b, i, column));
      set(&expected, place(&expected, row, column), (c->alpha * total) + (c->beta * element(row, column, 3)));
    }
  }
  call(c, &a, &b, &found);
  int right = 1;
  for (size_t i = 0; i < found.count; ++i) right = right && get(&found, i) == get(&expected, i);
  if (!right) {
    fprintf(stderr,
            "wrong: form %d, double %d, modes %d %d, %ld x %ld x %ld, padding %ld, alpha %g, beta %g\n",
            c->form, c->is_double, c->mode_a, c->mode_b, (long)c->m, (long)c->n, (long)c->k, (long)c->padding,
            c->alpha, c->beta);
  }
  free(a.data);
  free(b.data);
  free(found.data);
  free(expected.data);
  return right;
}

/* Makes 6 * modes * modes calls, over the forms, types and transposes. Returns how many were right. */
int check_gemm(int m, int n, int k, int padding, double alpha, double beta, int modes) {
  const int forms[] = {FORTRAN, ROW_MAJOR, COLUMN_MAJOR};
  int right = 0;
  for (int i = 0; i < 6 * modes * modes; ++i) {
    const Case c = {forms[i % 3], i / 3 % 2, i / 6 % modes, i / 6 / modes, m, n, k, padding, alpha, beta};
    right += is_right(&c);
  }
  return right;
}

/* Makes 5 calls that are large and invalid, on matrices that do not exist. */
void make_invalid_calls(void) {
  const integer size = 2000;
  const integer short_leading = 1999;
  /* If it is 64 bits wide, its low half alone looks valid. */
  const integer negative = sizeof(integer) == 8 ? (integer)(size - 0x100000000) : -1;
  const double one = 1;
  NAME(dgemm_)("X", "N", &size, &size, &size, &one, NULL, &size, NULL, &size, &one, NULL, &size);
  NAME(dgemm_)("N", "N", &negative, &size, &size, &one, NULL, &size, NULL, &size, &one, NULL, &size);
  NAME(dgemm_)("N", "N", &size, &size, &size, &one, NULL, &short_leading, NULL, &size, &one, NULL, &size);
  NAME(cblas_dgemm)(7, NO_TRANSPOSE, NO_TRANSPOSE, size, size, size, 1, NULL, size, NULL, size, 1, NULL,
                    size);
  NAME(cblas_dgemm)(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, size, size, size, 1, NULL, size, NULL, size, 1,
                    NULL, short_leading);
}

/* One square product of zeros. */
void multiply(int side) {
  const integer n = side;
  const size_t count = (size_t)side * side;
  double* memory = calloc(2 * count, sizeof(double));
  if (memory == NULL) abort();
  NAME(cblas_dgemm)(COLUMN_MAJOR, NO_TRANSPOSE + 1, NO_TRANSPOSE, n, n, n, 1, memory, n, memory, n, 0,
                    memory + count, n);
  free(memory);
}
