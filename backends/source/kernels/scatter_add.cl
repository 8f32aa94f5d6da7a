// Adds values[outer][count][inner] to x[outer][length][inner]. Their type is T, which has WORD_BITS bits.
//
// In another order than their own, huge terms that cancel could overflow. So reals are looked over first, and if one
// is huge, `add_in_order` does all the work.

#define PARAMETERS                                                                                             \
  GLOBAL const i64* RESTRICT indices, i64 indices_offset, GLOBAL const T* RESTRICT values, i64 values_offset, \
      i64 outer_stride, i64 row_stride, GLOBAL T* x, i64 x_offset, i64 outers, i64 count, i64 length, i64 inner, \
      i64 all_threads, GLOBAL i32* has_a_huge_term

// Division is slow, and the usual case needs none.
#define FIND_VALUE_AND_PLACE                                                                   \
  const i64 rows = inner == 1 ? at : at / inner;                                               \
  const i64 outer = outers == 1 ? 0 : rows / count;                                            \
  const i64 row = rows - outer * count;                                                        \
  const i64 within = at - rows * inner;                                                        \
  const T value = values[values_offset + outer * outer_stride + row * row_stride + within];    \
  const i64 place = (outer * length + indices[indices_offset + row]) * inner + within;

#define FOR_THIS_THREAD for (i64 at = (i64)GROUP * THREADS + THREAD; at < outers * count * inner; at += all_threads)

#ifdef HARMLESS
#define IS_IN_ORDER *has_a_huge_term
#else
#define IS_IN_ORDER 0
#endif

#define ADD_VALUES(space, totals)                            \
  if (!IS_IN_ORDER) FOR_THIS_THREAD {                        \
    FIND_VALUE_AND_PLACE                                     \
    ADD_TO(space, T, WORD_BITS, totals + place, value);      \
  }

KERNEL void add_directly(PARAMETERS) { ADD_VALUES(GLOBAL, x + x_offset) }

// Additions to one place wait for each other. So if there are few places, each group has a copy of them.
KERNEL void add_through_copies(PARAMETERS) {
  LOCAL T copy[MOST_TO_COPY];
  const i32 size = (i32)(outers * length * inner);
  for (i32 i = THREAD; i < size; i += THREADS) copy[i] = ZERO;
  BARRIER;
  ADD_VALUES(IN_LOCAL, copy)
  BARRIER;
  for (i32 i = THREAD; i < size; i += THREADS) {
    const T total = copy[i];
    ADD_TO(GLOBAL, T, WORD_BITS, x + x_offset + i, total);
  }
}

#ifdef HARMLESS
KERNEL void begin_looking(PARAMETERS) { *has_a_huge_term = 0; }

// Infinities give the same in any order.
KERNEL void look_for_huge_terms(PARAMETERS) {
  FOR_THIS_THREAD {
    FIND_VALUE_AND_PLACE
    if (fabs(value) * (T)count > HARMLESS && fabs(value) < INFINITY) *has_a_huge_term = 1;
  }
}

// One group runs it. Of the terms that it has loaded together, the first for each place adds them all.
KERNEL void add_in_order(PARAMETERS) {
  LOCAL T terms[MOST_THREADS];
  LOCAL i64 places[MOST_THREADS];
  const i64 all = IS_IN_ORDER ? outers * count * inner : 0;
  for (i64 first = 0; first < all; first += THREADS) {
    const i64 at = first + THREAD < all ? first + THREAD : first;
    FIND_VALUE_AND_PLACE
    terms[THREAD] = value;
    places[THREAD] = first + THREAD < all ? place : -1;
    BARRIER;
    i32 earliest = 0;
    while (places[earliest] != place) ++earliest;
    if (earliest == THREAD) {
      T total = x[x_offset + place];
      for (i32 i = earliest; i < THREADS; ++i) {
        if (places[i] == place) total += terms[i];
      }
      x[x_offset + place] = total;
    }
    BARRIER;
  }
}
#endif
