// Python's division with a remainder, on a floating-point type T. Every backend compiles this text.

FUNCTION T NAMED(floor_remainder)(T x, T y) {
  const T rest = fmod(x, y);
  if (rest == 0) return copysign((T)0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

// floor(x / y) would be one too high where the quotient rounds up to a whole number.
FUNCTION T NAMED(floor_divide)(T x, T y) {
  if (y == 0) return x / y;
  const T rest = fmod(x, y);
  const T nearly_whole = (x - rest) / y - (T)(rest != 0 && (rest < 0) != (y < 0) ? 1 : 0);
  if (nearly_whole == 0) return copysign((T)0, x / y);
  const T below = floor(nearly_whole);
  return nearly_whole - below > (T)0.5f ? below + 1 : below;
}
