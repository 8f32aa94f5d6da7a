// Solves t x = alpha b in place, for a lower triangle t of at most MOST_ORDER rows. A thread takes one
// right-hand side. Strides, which may be negative, turn every other case of trsm into this one.
//
// The type is T, or with COMPLEX a pair of them.

#if COMPLEX
typedef struct {
  T re, im;
} Number;

FUNCTION Number number_of(T re, T im) {
  const Number x = {re, im};
  return x;
}
FUNCTION Number with_sign(Number a, T sign) { return number_of(a.re, sign * a.im); }
FUNCTION Number minus(Number a, Number b) { return number_of(a.re - b.re, a.im - b.im); }
FUNCTION Number times(Number a, Number b) {
  return number_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}
// The square of the divisor could overflow or vanish.
FUNCTION Number over(Number a, Number b) {
  const T scale = fmax(fabs(b.re), fabs(b.im));
  const Number unit = number_of(b.re / scale, -b.im / scale);
  const T square = unit.re * unit.re + unit.im * unit.im;
  const Number product = times(a, number_of(unit.re / square, unit.im / square));
  return number_of(product.re / scale, product.im / scale);
}
#else
typedef T Number;

FUNCTION Number number_of(T re, T im) { return re; }
FUNCTION Number with_sign(Number a, T sign) { return a; }
FUNCTION Number minus(Number a, Number b) { return a - b; }
FUNCTION Number times(Number a, Number b) { return a * b; }
FUNCTION Number over(Number a, Number b) { return a / b; }
#endif

KERNEL void substitute(GLOBAL const Number* t, i64 t_offset, i64 row_stride, i64 column_stride, GLOBAL Number* b,
                       i64 b_offset, i64 element_stride, i64 side_stride, i64 order, i64 sides, i64 conjugates,
                       i64 has_unit_diagonal, T alpha_re, T alpha_im) {
  const i64 side = (i64)GROUP * THREADS + THREAD;
  if (side >= sides) return;
  const T sign = conjugates ? -1 : 1;
  Number x[MOST_ORDER];
  for (i32 i = 0; i < order; ++i) {
    const i64 row = t_offset + i * row_stride;
    const i64 place = b_offset + side * side_stride + i * element_stride;
    Number rest = times(number_of(alpha_re, alpha_im), b[place]);
    for (i32 j = 0; j < i; ++j) rest = minus(rest, times(with_sign(t[row + j * column_stride], sign), x[j]));
    b[place] = x[i] = has_unit_diagonal ? rest : over(rest, with_sign(t[row + i * column_stride], sign));
  }
}
