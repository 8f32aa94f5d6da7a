// Adds values[outer][count][inner] to x[outer][length][inner]. Their type is T, which has WORD_BITS bits.
//
// In another order than their own, huge terms that cancel would overflow. So the groups leave those out and say so,
// and `add_huge_terms` takes them in order.

#define PARAMETERS                                                                                             \
  GLOBAL const i64* RESTRICT indices, i64 indices_offset, GLOBAL const T* RESTRICT values, i64 values_offset, \
      i64 outer_stride, i64 row_stride, GLOBAL T* x, i64 x_offset, i64 outers, i64 count, i64 length, i64 inner, \
      i64 all_threads, GLOBAL i32* has_huge_terms

// Division is slow, and the usual case needs none.
#define FOR_EACH_VALUE(first, step, action)                                                      \
  for (i64 at = first; at < outers * count * inner; at += step) {                                \
    const i64 rows = inner == 1 ? at : at / inner;                                               \
    const i64 outer = outers == 1 ? 0 : rows / count;                                            \
    const i64 row = rows - outer * count;                                                        \
    const i64 within = at - rows * inner;                                                        \
    const T value = values[values_offset + outer * outer_stride + row * row_stride + within];    \
    const i64 place = (outer * length + indices[indices_offset + row]) * inner + within;         \
    action                                                                                       \
  }

// All the other terms together stay below half of the largest number.
#ifdef LARGEST
#define IS_HUGE(value) (fabs(value) * (T)count > LARGEST / 2 && fabs(value) <= LARGEST)
#else
#define IS_HUGE(value) 0
#endif

#define ADD_VALUES(space, totals)                                                    \
  LOCAL i32 met_one;                                                                 \
  if (THREAD == 0) met_one = 0;                                                      \
  BARRIER;                                                                           \
  FOR_EACH_VALUE((i64)GROUP * THREADS + THREAD, all_threads, if (IS_HUGE(value)) {   \
    met_one = 1;                                                                     \
  } else { ADD_TO(space, T, WORD_BITS, totals + place, value); })                    \
  BARRIER;                                                                           \
  if (THREAD == 0) has_huge_terms[GROUP] = met_one;

KERNEL void add_directly(PARAMETERS) { ADD_VALUES(GLOBAL, x + x_offset) }

// Additions to one place wait for each other. So if there are few places, each group has a copy of them.
KERNEL void add_through_copies(PARAMETERS) {
  LOCAL T copy[MOST_TO_COPY];
  const i32 size = (i32)(outers * length * inner);
  for (i32 i = THREAD; i < size; i += THREADS) copy[i] = ZERO;
  ADD_VALUES(IN_LOCAL, copy)
  for (i32 i = THREAD; i < size; i += THREADS) {
    const T total = copy[i];
    ADD_TO(GLOBAL, T, WORD_BITS, x + x_offset + i, total);
  }
}

// One group runs it, and each place is one thread's.
KERNEL void add_huge_terms(PARAMETERS) {
  LOCAL i32 is_needed;
  if (THREAD == 0) is_needed = 0;
  BARRIER;
  for (i64 group = THREAD; group < all_threads / THREADS; group += THREADS) {
    if (has_huge_terms[group]) is_needed = 1;
  }
  BARRIER;
  if (is_needed) FOR_EACH_VALUE(0, 1, if (IS_HUGE(value) && place % THREADS == THREAD) x[x_offset + place] += value;)
}
