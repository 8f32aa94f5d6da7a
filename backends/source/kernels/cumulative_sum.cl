// Running sums of x[outer][length][inner], whose type is T. A group takes `span` positions of some columns,
// with `lanes` threads for each column and RUN positions for each thread at a time.
//
// With `totals_only` it writes just the sum of its span, to out[outer][splits][inner]. The running sums of
// those are the `carries` of a later launch. x may be out.
//
// Huge terms that cancel may overflow in a tree, but not in their order. So a scan of reals notes in `findings`
// whether it has met such a term and whether a sum is not finite. If both hold, such sums are made again.

KERNEL void scan(GLOBAL const T* x, i64 x_offset, i64 outer_stride, i64 position_stride, GLOBAL T* out, i64 out_offset,
                 GLOBAL const T* carries, i64 carries_offset, i64 columns, i64 inner, i64 length, i64 span,
                 i64 splits, i64 lanes, i64 totals_only, GLOBAL i32* findings) {
  LOCAL T shared[GROUP_SIZE];
  const u32 across = GROUP_SIZE / (u32)lanes;
  const u32 gap = inner == 1 ? 1 : across;
  const u32 lane = inner == 1 ? THREAD % (u32)lanes : THREAD / across;
  const u32 split = GROUP % (u32)splits;
  const i64 column = (i64)(GROUP / (u32)splits) * across + (inner == 1 ? THREAD / (u32)lanes : THREAD % across);
  const i64 outer = column / inner;
  const i64 within = column - outer * inner;
  const i64 end = LESSER(length, (split + 1) * span);
  const i64 own_end = column < columns ? end : 0;
  const i64 total_at = (outer * splits + split) * inner + within;
  const T before_span = split > 0 && !totals_only && column < columns ? carries[carries_offset + total_at - inner] : ZERO;

  T before_tile = ZERO;
  for (i64 tile = split * span; tile < end; tile += lanes * RUN) {
    const i64 first = tile + lane * RUN;
    T sums[RUN];
    UNROLLED for (i32 i = 0; i < RUN; ++i)
      sums[i] = first + i < own_end ? x[x_offset + outer * outer_stride + (first + i) * position_stride + within] : ZERO;
#if IS_REAL
    UNROLLED for (i32 i = 0; i < RUN; ++i) {
      if (fabs(sums[i]) < INFINITY && fabs(sums[i]) * (T)(2 * length) == INFINITY) findings[0] = 1;
    }
#endif
    UNROLLED for (i32 i = 1; i < RUN; ++i) sums[i] += sums[i - 1];

    T so_far = sums[RUN - 1];
    shared[THREAD] = so_far;
    BARRIER;
    for (u32 distance = 1; distance < (u32)lanes; distance *= 2) {
      if (lane >= distance) so_far += shared[THREAD - distance * gap];
      BARRIER;
      shared[THREAD] = so_far;
      BARRIER;
    }
    const T before_run = before_tile + (lane > 0 ? shared[THREAD - gap] : ZERO);
    before_tile += shared[THREAD + ((u32)lanes - 1 - lane) * gap];
    UNROLLED for (i32 i = 0; i < RUN; ++i) {
      if (first + i >= own_end || totals_only) continue;
      const T sum = before_span + (before_run + sums[i]);
      out[out_offset + (outer * length + first + i) * inner + within] = sum;
#if IS_REAL
      if (!(fabs(sum) < INFINITY)) findings[1] = 1;
#endif
    }
    BARRIER;
  }
  if (totals_only && lane == 0 && column < columns) out[out_offset + total_at] = before_tile;
}

KERNEL void begin_looking(GLOBAL i32* findings) { findings[0] = findings[1] = 0; }

KERNEL void add_in_order(GLOBAL const T* x, i64 x_offset, i64 outer_stride, i64 position_stride, GLOBAL T* out,
                         i64 out_offset, i64 columns, i64 inner, i64 length, i64 all_threads, GLOBAL const i32* findings) {
  if (!findings[0] || !findings[1]) return;
  for (i64 column = (i64)GROUP * THREADS + THREAD; column < columns; column += all_threads) {
    const i64 outer = column / inner;
    const i64 within = column - outer * inner;
    GLOBAL T* sums = out + out_offset + outer * length * inner + within;
    T sum = ZERO;
    for (i64 first = 0; first < length; first += RUN) {
      T terms[RUN], found[RUN];
      UNROLLED for (i32 i = 0; i < RUN; ++i) {
        const i64 at = LESSER(first + i, length - 1);
        terms[i] = x[x_offset + outer * outer_stride + at * position_stride + within];
        found[i] = sums[at * inner];
      }
      // The tree's finite sums are the more accurate.
      UNROLLED for (i32 i = 0; i < RUN; ++i) {
        sum = found[i] - found[i] == 0 ? found[i] : sum + terms[i];
        if (first + i < length) sums[(first + i) * inner] = sum;
      }
    }
  }
}
