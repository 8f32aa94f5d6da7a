// Moves rows of numbers to and from a library that transforms only whole complex arrays. An element of either side
// has 1 or 2 parts of the type T. A row that is too short is continued with zeros. With `has_real_ends`, each
// row is half of a spectrum, whose symmetry rules out an imaginary part at either end.

KERNEL void stage(GLOBAL const T* from, i64 from_offset, i64 from_length, i64 from_parts, GLOBAL T* to,
                  i64 to_offset, i64 to_length, i64 to_parts, i64 count, i64 has_real_ends) {
  const i64 item = (i64)GROUP * THREADS + THREAD;
  if (item >= count) return;
  const i64 column = item % to_length;
  const i64 place = (from_offset + item / to_length * from_length + column) * from_parts;
  // Of half a spectrum, each element but those at the ends also stands for its conjugate. Only the real part of
  // the transform is wanted, in which the two are equal.
  const T weight = from_length < to_length && column > 0 && 2 * column < to_length ? 2 : 1;
  const i64 parts = has_real_ends && (column == 0 || 2 * column == to_length) ? 1 : from_parts;
  for (i64 part = 0; part < to_parts; ++part)
    to[(to_offset + item) * to_parts + part] = column < from_length && part < parts ? weight * from[place + part] : 0;
}
