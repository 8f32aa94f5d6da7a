// See shunt_round_to_odd in <shunt/kernel.h>.
FUNCTION float round_to_odd(double x) {
  const float near = (float)x;
  return BITS_FLOAT((FLOAT_BITS(near) - (fabs((double)near) > fabs(x) ? 1 : 0)) | (near != x ? 1 : 0));
}
