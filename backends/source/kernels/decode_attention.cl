// A group of `attend` takes one split of a sequence's rows, for HEADS heads, and reads each row once. A thread
// keeps its COLUMNS columns of the queries, the rows and the sums in registers, so only scores pass between
// threads. The caches hold CACHE, which WIDEN makes a float.

#define ROWS 4  // at a time
#define PAIRS (ROWS * HEADS)
#define SUBGROUPS (GROUP_SIZE / PAIRS)
#define LOWEST -0x1.fffffep127f  // less -infinity it is not NaN
#define EACH(i, count) UNROLLED for (i32 i = 0; i < count; ++i)

typedef struct ALIGNED(16) {
  float of_row[ROWS];
} Tile;

FUNCTION Tile plus(Tile a, Tile b) {
  EACH(r, ROWS) a.of_row[r] += b.of_row[r];
  return a;
}

// An array with a value for each sequence if `is_array`, and else `number` is the value itself.
#define SPAN(name) GLOBAL const i64* name##s, i64 name##_number, i64 name##_is_array
#define VALUE_OF(name, most) clamped(name##_is_array ? name##s[name##_number + sequence] : name##_number, most)
FUNCTION i64 clamped(i64 value, i64 most) { return value < 0 ? 0 : LESSER(value, most); }

#define ROWS_OF(type, name) GLOBAL const type* RESTRICT name, i64 name##_offset, i64 name##_sequence, i64 name##_row

// For each sequence, head and split, `partials` gets the weighted sum, the highest score and the total weight.
KERNEL_FOR(GROUP_SIZE, GROUPS_AT_ONCE)
void attend(ROWS_OF(float, q), ROWS_OF(CACHE, window), ROWS_OF(CACHE, compressed), ROWS_OF(float, mask),
            SPAN(start), SPAN(window_length), SPAN(compressed_length), i64 capacity, i64 compressed_rows,
            i64 heads, i64 width, i64 splits, GLOBAL float* RESTRICT partials) {
  LOCAL Tile products[PAIRS][GROUP_SIZE / ROWS + 1];  // the gap keeps a column in different banks
  LOCAL Tile subgroup_sums[SUBGROUPS][HEADS];
  LOCAL Tile weights[HEADS];
  LOCAL float rescales[HEADS];
  LOCAL i32 last_to_rescale;  // which is rare once the highest scores have been seen

  const u32 head_blocks = ((u32)heads + HEADS - 1) / HEADS;
  const u32 first_head = GROUP % head_blocks * HEADS;
  const u32 split = GROUP / head_blocks % (u32)splits;
  const i64 sequence = GROUP / head_blocks / (u32)splits;
  const i64 ring_start = VALUE_OF(start, capacity);
  const i64 in_window = VALUE_OF(window_length, capacity);
  const i64 length = in_window + VALUE_OF(compressed_length, compressed_rows);
  const i64 span = (length + splits * ROWS - 1) / (splits * ROWS) * ROWS;
  const i64 end = LESSER(length, (split + 1) * span);
  const i64 before_wrap = LESSER(in_window, capacity - ring_start);
#define HAS_COLUMN(c) (c < COLUMNS - 1 || THREAD + c * GROUP_SIZE < (u32)width)
  // A thread with no last column reads another, which its query gives no weight.
  const i32 to_last_column = (i32)LESSER(THREAD + (COLUMNS - 1) * GROUP_SIZE, (u32)width - 1) - (i32)THREAD;

  float query[HEADS][COLUMNS];
#ifdef POCL_DEVICE_ADDRESS_BITS
  volatile  // in registers, PoCL 5 gives one thread's sum to the others
#endif
  float sum[HEADS][COLUMNS];
  EACH(h, HEADS) EACH(c, COLUMNS) {
    const bool exists = first_head + h < (u32)heads && HAS_COLUMN(c);
    query[h][c] = exists ? q[q_offset + sequence * q_sequence + (first_head + h) * q_row + THREAD + c * GROUP_SIZE] : 0;
    sum[h][c] = 0;
  }
  const float scale = 1 / sqrt((float)width);
  // Thread `pair`, of the first PAIRS, also keeps the softmax of one head for one row of each tile.
  const u32 pair = THREAD % PAIRS;
  float highest = LOWEST;
  float weight = 0;

  i32 tiles = 0;
  if (THREAD == 0) last_to_rescale = 0;

  // The rows lie in three stretches: the ring up to its end, its beginning, and the compressed ones.
  for (i32 stretch = 0; stretch < 3; ++stretch) {
    const i64 opens = stretch == 0 ? 0 : stretch == 1 ? before_wrap : in_window;
    const i64 closes = stretch == 0 ? before_wrap : stretch == 1 ? in_window : length;
    const i64 skipped = clamped(split * span - opens, closes - opens);
    const i32 count = (i32)clamped(end - opens - skipped, closes - opens - skipped);
    const i64 pitch = stretch < 2 ? window_row : compressed_row;
    GLOBAL const CACHE* place = stretch < 2 ? window + window_offset + sequence * window_sequence
                                            : compressed + compressed_offset + sequence * compressed_sequence;
    place += (skipped + (stretch == 0 ? ring_start : 0)) * pitch + THREAD;
    GLOBAL const float* own_mask = mask + mask_offset + sequence * mask_sequence + skipped + pair % ROWS;
    const i32 masked = stretch == 2 && mask_row != 0 && THREAD < PAIRS ? count - (i32)(pair % ROWS) : 0;

    // Each tile is fetched while the one before it is worked on. Past the end, the last row comes again.
    CACHE next[ROWS][COLUMNS];
#define FETCH(first)                                                                     \
  EACH(r, ROWS) {                                                                        \
    EACH(c, COLUMNS) next[r][c] = place[c < COLUMNS - 1 ? c * GROUP_SIZE : to_last_column]; \
    if ((first) + r + 1 < count) place += pitch;                                         \
  }
    if (count > 0) FETCH(0)

    for (i32 first = 0; first < count; first += ROWS) {
      float x[ROWS][COLUMNS];
      EACH(r, ROWS) EACH(c, COLUMNS) x[r][c] = WIDEN(next[r][c]);
      const float added = first < masked ? own_mask[first] : 0;
      FETCH(first + ROWS)
      ++tiles;

      EACH(h, HEADS) EACH(r, ROWS) {
        float product = query[h][0] * x[r][0];
        EACH(c, COLUMNS - 1) product = fma(query[h][c + 1], x[r][c + 1], product);
        ((IN_LOCAL float*)products[h * ROWS + r])[THREAD] = product;
      }
      BARRIER;
      Tile parts = products[pair][THREAD / PAIRS * HEADS];
      EACH(i, HEADS - 1) parts = plus(parts, products[pair][THREAD / PAIRS * HEADS + i + 1]);
      const float part = (parts.of_row[0] + parts.of_row[1]) + (parts.of_row[2] + parts.of_row[3]);
      subgroup_sums[THREAD / PAIRS][pair / ROWS].of_row[pair % ROWS] = fma(part, scale, added);
      BARRIER;

      if (THREAD < PAIRS) {
        Tile scores = subgroup_sums[0][pair / ROWS];
        EACH(subgroup, SUBGROUPS - 1) scores = plus(scores, subgroup_sums[subgroup + 1][pair / ROWS]);
        const float before = highest;
        float own = 0;
        EACH(r, ROWS) {
          const float score = first + r < count ? scores.of_row[r] : -INFINITY;
          highest = fmax(highest, score);
          own = r == pair % ROWS ? score : own;
        }
        const float rescale = exp(before - highest);
        const float own_weight = exp(own - highest);
        weight = fma(weight, rescale, own_weight);
        weights[pair / ROWS].of_row[pair % ROWS] = own_weight;
        rescales[pair / ROWS] = rescale;
        if (rescale != 1) last_to_rescale = tiles;
      }
      BARRIER;
      if (last_to_rescale == tiles) EACH(h, HEADS) EACH(c, COLUMNS) sum[h][c] *= rescales[h];
      EACH(h, HEADS) {
        const Tile tile = weights[h];
        EACH(c, COLUMNS) EACH(r, ROWS) sum[h][c] = fma(tile.of_row[r], x[r][c], sum[h][c]);
      }
    }
  }

#define PARTIAL(head) (partials + ((sequence * heads + (head)) * splits + split) * (width + 2))
  EACH(h, HEADS) EACH(c, COLUMNS) {
    if (first_head + h < (u32)heads && HAS_COLUMN(c)) PARTIAL(first_head + h)[THREAD + c * GROUP_SIZE] = sum[h][c];
  }
  if (THREAD < PAIRS) subgroup_sums[0][pair / ROWS].of_row[pair % ROWS] = weight;
  BARRIER;
  if (THREAD < PAIRS && pair % ROWS == 0 && first_head + pair / ROWS < (u32)heads) {
    EACH(r, ROWS - 1) weight += subgroup_sums[0][pair / ROWS].of_row[r + 1];
    PARTIAL(first_head + pair / ROWS)[width] = highest;
    PARTIAL(first_head + pair / ROWS)[width + 1] = weight;
  }
}

// A group combines the splits, and the sink, for ACROSS columns of one head.
#define LANES (FINISH_SIZE / ACROSS)
KERNEL void finish(GLOBAL const float* RESTRICT sinks, i64 sinks_offset, i64 sinks_sequence, GLOBAL float* RESTRICT out,
                   i64 out_offset, i64 heads, i64 width, i64 splits, GLOBAL const float* RESTRICT partials) {
  LOCAL float highs[FINISH_SIZE];
  LOCAL float sums[FINISH_SIZE];
  LOCAL float weights[FINISH_SIZE];
  const u32 column_blocks = ((u32)width + ACROSS - 1) / ACROSS;
  const u32 head = GROUP / column_blocks;  // of all the sequences'
  const u32 wanted = GROUP % column_blocks * ACROSS + THREAD % ACROSS;
  const u32 column = LESSER(wanted, (u32)width - 1);
  partials += head * splits * (width + 2);

  float highest = LOWEST;
  float sum = 0;
  float weight = 0;
  _Pragma("unroll 4") for (i32 split = THREAD / ACROSS; split < (i32)splits; split += LANES) {
    GLOBAL const float* partial = partials + split * (width + 2);
    const float both = fmax(highest, partial[width]);
    const float mine = exp(highest - both);
    const float its = exp(partial[width] - both);
    sum = fma(sum, mine, its * partial[column]);
    weight = fma(weight, mine, its * partial[width + 1]);
    highest = both;
  }
  highs[THREAD] = highest;
  sums[THREAD] = sum;
  weights[THREAD] = weight;
  BARRIER;
  if (THREAD >= ACROSS || wanted != column) return;
  const float sink = sinks[sinks_offset + head / (u32)heads * sinks_sequence + head % (u32)heads];
  highest = fmax(sink, LOWEST);
  EACH(lane, LANES) highest = fmax(highest, highs[THREAD + lane * ACROSS]);
  sum = 0;
  weight = exp(sink - highest);
  EACH(lane, LANES) {
    const float its = exp(highs[THREAD + lane * ACROSS] - highest);
    sum = fma(its, sums[THREAD + lane * ACROSS], sum);
    weight = fma(its, weights[THREAD + lane * ACROSS], weight);
  }
  out[out_offset + head * width + column] = sum / weight;
}
