// `lanes` threads of a group work on each item, and `splits` groups do. With ALONG_ROWS an item is one output,
// and a thread takes WIDTH of its terms at a time. Otherwise it is WIDTH outputs. The printer defines the other
// words in capitals.

#if defined(TOTAL_HAS_POSITION)
typedef struct {
  VALUE value;
  INDEX position;
} Total;

FUNCTION Total total_of(VALUE value, INDEX position) {
  const Total total = {value, position};
  return total;
}
FUNCTION Total combine(Total a, Total b) {
  const bool a_wins = a.value BEATS b.value || (a.value != a.value && b.value == b.value);
  const bool b_wins = b.value BEATS a.value || (b.value != b.value && a.value == a.value);
  return a_wins || (!b_wins && a.position < b.position) ? a : b;
}
#define STORE(place, total) place = (i64)total.position
#elif defined(TOTAL_HAS_EXPONENT)
// A fraction from 1/2 to 1 times a power of two, so that no partial product overflows or underflows.
typedef struct {
  VALUE fraction;
  i64 exponent;
} Total;

FUNCTION Total total_of(VALUE value, INDEX position) {
  i32 exponent = 0;
  const VALUE fraction = frexp(value, &exponent);
  const Total total = {fraction, isfinite(value) ? exponent : 0};
  return total;
}
FUNCTION Total combine(Total a, Total b) {
  const VALUE product = a.fraction * b.fraction;
  const bool is_small = fabs(product) < (VALUE)0.5f;
  const Total total = {is_small ? product + product : product, a.exponent + b.exponent - (is_small ? 1 : 0)};
  return total;
}
FUNCTION VALUE value_of(Total total) {
  return ldexp(total.fraction, (i32)(total.exponent < -4096 ? -4096 : LESSER(total.exponent, 4096)));
}
#elif defined(TOTAL_HAS_SCALED_COPY)
// Neighbouring threads take neighbouring terms, so terms that would cancel may pile up in different threads and
// overflow. The sum of the scaled terms cannot, and stands in if the plain one has.
typedef struct {
  VALUE plain;
  VALUE scaled;
} Total;

FUNCTION Total total_of(VALUE value, INDEX position) {
  const Total total = {value, value * (VALUE)0x1p-48f};
  return total;
}
FUNCTION Total combine(Total a, Total b) {
  const Total total = {a.plain + b.plain, a.scaled + b.scaled};
  return total;
}
FUNCTION VALUE value_of(Total total) { return isfinite(total.plain) ? total.plain : total.scaled * (VALUE)0x1p48f; }
#else
typedef VALUE Total;

FUNCTION Total total_of(VALUE value, INDEX position) { return value; }
FUNCTION Total combine(Total a, Total b) { return COMBINATION; }
FUNCTION VALUE value_of(Total total) { return total; }
#endif

#ifndef STORE
#define STORE(place, total) place = value_of(accumulates ? combine(total_of(place, 0), total) : total)
#endif

#define NOTHING total_of(IDENTITY, (INDEX)-1)
#define OUTPUTS_IN_ITEM (ALONG_ROWS ? 1 : WIDTH)
#define TOTALS (OUTPUTS_IN_ITEM * RESULTS)
#define EACH_TOTAL UNROLLED for (i32 t = 0; t < TOTALS; ++t)

typedef struct {
  Total at[TOTALS];
} Totals;

FUNCTION Totals no_totals() {
  Totals totals;
  EACH_TOTAL totals.at[t] = NOTHING;
  return totals;
}

FUNCTION Totals combine_all(Totals a, Totals b) {
  EACH_TOTAL a.at[t] = combine(a.at[t], b.at[t]);
  return a;
}

// Lane 0 gets the totals of all. Neighbouring lanes are `gap` threads apart. IN_ORDER, only neighbours are
// combined, so that each partial sum is one of consecutive terms.
FUNCTION Totals combine_lanes(IN_LOCAL Totals* shared, Totals own, i32 lane, i32 lanes, i32 gap) {
  shared[THREAD] = own;
  for (i32 distance = IN_ORDER ? 1 : lanes / 2; distance > 0 && distance < lanes;
       distance = IN_ORDER ? distance * 2 : distance / 2) {
    BARRIER;
    if (IN_ORDER ? (lane & (2 * distance - 1)) == 0 : lane < distance)
      shared[THREAD] = own = combine_all(own, shared[THREAD + distance * gap]);
  }
  return own;
}

#define STORE_ITEM                                         \
  UNROLLED for (i32 w = 0; w < OUTPUTS_IN_ITEM; ++w) {     \
    if (ALONG_ROWS || w < room) { STORE_RESULTS }          \
  }

KERNEL void run(OPERANDS, GLOBAL Totals* RESTRICT partials, i64 items, i64 length, i64 lanes, i64 splits,
                i64 accumulates) {
  LOCAL Totals shared[MOST_THREADS];
  const u32 across = THREADS / (u32)lanes;
  const i32 lane = ALONG_ROWS ? THREAD % (u32)lanes : THREAD / across;
  const u32 split = GROUP % (u32)splits;
  const INDEX wanted = (INDEX)(GROUP / (u32)splits) * across + (ALONG_ROWS ? THREAD / (u32)lanes : THREAD % across);
  const bool exists = wanted < (INDEX)items;
  const INDEX item = exists ? wanted : 0;
  FIND_KEPT_INDICES

  const INDEX sharers = (INDEX)(splits * lanes);
  const INDEX sharer = split * (INDEX)lanes + lane;
  const INDEX most = ((INDEX)length + sharers - 1) / sharers;
  const INDEX step = IN_ORDER ? 1 : sharers;
  INDEX position = IN_ORDER ? sharer * most : sharer;
  INDEX left = exists && position < (INDEX)length ? LESSER(most, ((INDEX)length - position - 1) / step + 1) : 0;
  Totals totals = no_totals();
  // In two levels, so that rounding errors grow with neither's length alone.
  while (left > 0) {
    Totals recent = no_totals();
    const i32 count = (i32)LESSER(left, ALONG_ROWS ? 128 / WIDTH : 128);
    UNROLLED_A_LITTLE for (i32 n = 0; n < count; ++n) {
      const OFFSET term = (OFFSET)position + n * (OFFSET)step;
      FIND_REDUCED_INDICES
      COMPUTE
      ADD_RESULTS
    }
    position += count * step;
    totals = combine_all(totals, recent);
    left -= count;
  }

  totals = combine_lanes(shared, totals, lane, (i32)lanes, ALONG_ROWS ? 1 : across);
  if (lane > 0 || !exists) return;
  if (splits > 1) {
    partials[split * items + item] = totals;
    return;
  }
  STORE_ITEM
}

KERNEL void finish(OUTPUTS, GLOBAL const Totals* RESTRICT partials, i64 items, i64 lanes, i64 splits,
                   i64 accumulates) {
  LOCAL Totals shared[MOST_THREADS];
  const u32 across = THREADS / (u32)lanes;
  const i32 lane = THREAD / across;
  const INDEX item = (INDEX)GROUP * across + THREAD % across;
  const bool exists = item < (INDEX)items;
  Totals totals = no_totals();
  const i32 share = IN_ORDER ? ((i32)splits - 1) / (i32)lanes + 1 : 1;
  const i32 end = IN_ORDER ? LESSER((i32)splits, (lane + 1) * share) : (i32)splits;
  for (i32 split = lane * share; exists && split < end; split += IN_ORDER ? 1 : (i32)lanes)
    totals = combine_all(totals, partials[split * items + item]);
  totals = combine_lanes(shared, totals, lane, (i32)lanes, across);
  if (lane > 0 || !exists) return;
  FIND_KEPT_INDICES
  STORE_ITEM
}
