// A group of `attend` takes one split of a sequence's rows, for HEADS heads, and reads each row once. A thread
// keeps its COLUMNS columns of the queries, the rows and the sums in registers, so only scores pass between
// threads. The caches hold CACHE, which WIDEN makes a float.

#define ROWS 4  // at a time
#define PAIRS (ROWS * HEADS)
#define TEAMS (GROUP_SIZE / PAIRS)
#define LOWEST -0x1.fffffep127f  // less -infinity it is not NaN
#define EACH(i, count) UNROLLED for (i32 i = 0; i < count; ++i)

typedef struct ALIGNED(16) {
  float of_row[ROWS];
} Tile;

// An array with a value for each sequence if `is_array`, and else `number` is the value itself.
#define SPAN(name) GLOBAL const i64* name##s, i64 name##_number, i64 name##_is_array
#define VALUE_OF(name, most) clamped(name##_is_array ? name##s[name##_number + sequence] : name##_number, most)
FUNCTION i64 clamped(i64 value, i64 most) { return value < 0 ? 0 : LESSER(value, most); }

#define ROWS_OF(type, name) GLOBAL const type* RESTRICT name, i64 name##_offset, i64 name##_sequence, i64 name##_row

// For each sequence, head and split, `partials` gets the weighted sum, the highest score and the total weight.
KERNEL void attend(ROWS_OF(float, q), ROWS_OF(CACHE, window), ROWS_OF(CACHE, compressed), ROWS_OF(float, mask),
                   SPAN(start), SPAN(window_length), SPAN(compressed_length), i64 capacity, i64 compressed_rows,
                   i64 heads, i64 width, i64 splits, GLOBAL float* RESTRICT partials) {
  LOCAL float products[PAIRS][GROUP_SIZE + 1];  // the gap keeps a column in different banks
  LOCAL Tile team_sums[TEAMS][HEADS];
  LOCAL Tile weights[HEADS];
  LOCAL float rescales[HEADS];

  const u32 head_blocks = ((u32)heads + HEADS - 1) / HEADS;
  const u32 first_head = GROUP % head_blocks * HEADS;
  const u32 split = GROUP / head_blocks % (u32)splits;
  const i64 sequence = GROUP / head_blocks / (u32)splits;
  const i64 ring_start = VALUE_OF(start, capacity);
  const i64 in_window = VALUE_OF(window_length, capacity);
  const i64 length = in_window + VALUE_OF(compressed_length, compressed_rows);
  const i64 span = (length + splits * ROWS - 1) / (splits * ROWS) * ROWS;
  const i64 end = LESSER(length, (split + 1) * span);
  window += window_offset + sequence * window_sequence + THREAD;
  compressed += compressed_offset + sequence * compressed_sequence + THREAD;
#define HAS_COLUMN(c) (c < COLUMNS - 1 || THREAD + c * GROUP_SIZE < (u32)width)

  float query[HEADS][COLUMNS];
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

  // Each tile is fetched while the one before it is worked on.
  CACHE next[ROWS][COLUMNS];
#define FETCH(first)                                                                                         \
  EACH(r, ROWS) {                                                                                            \
    const i64 row = (first) + r;                                                                             \
    const i64 slot = ring_start + row - (ring_start + row >= capacity ? capacity : 0);                       \
    GLOBAL const CACHE* place = row < in_window ? window + slot * window_row : compressed + (row - in_window) * compressed_row; \
    EACH(c, COLUMNS) next[r][c] = row < end && HAS_COLUMN(c) ? place[c * GROUP_SIZE] : 0;                    \
  }
  FETCH(split * span)

  for (i64 first = split * span; first < end; first += ROWS) {
    float x[ROWS][COLUMNS];
    EACH(r, ROWS) EACH(c, COLUMNS) x[r][c] = WIDEN(next[r][c]);
    const i64 masked_row = first + pair % ROWS - in_window;
    const bool is_masked = mask_row != 0 && THREAD < PAIRS && masked_row >= 0 && masked_row < end - in_window;
    const float added = is_masked ? mask[mask_offset + sequence * mask_sequence + masked_row] : 0;
    FETCH(first + ROWS)

    EACH(h, HEADS) EACH(r, ROWS) {
      float product = query[h][0] * x[r][0];
      EACH(c, COLUMNS - 1) product = fma(query[h][c + 1], x[r][c + 1], product);
      products[h * ROWS + r][THREAD] = product;
    }
    BARRIER;
    float even = 0;
    float odd = 0;
    EACH(i, PAIRS / 2) {
      even += products[pair][THREAD / PAIRS * PAIRS + 2 * i];
      odd += products[pair][THREAD / PAIRS * PAIRS + 2 * i + 1];
    }
    team_sums[THREAD / PAIRS][pair / ROWS].of_row[pair % ROWS] = fma(even + odd, scale, added);
    BARRIER;

    if (THREAD < PAIRS) {
      Tile scores = team_sums[0][pair / ROWS];
      EACH(team, TEAMS - 1) {
        const Tile more = team_sums[team + 1][pair / ROWS];
        EACH(r, ROWS) scores.of_row[r] += more.of_row[r];
      }
      const i32 present = (i32)LESSER(end - first, ROWS);
      const float before = highest;
      float own = 0;
      EACH(r, ROWS) {
        const float score = r < present ? scores.of_row[r] : -INFINITY;
        highest = fmax(highest, score);
        own = r == pair % ROWS ? score : own;
      }
      const float rescale = exp(before - highest);
      const float own_weight = exp(own - highest);
      weight = fma(weight, rescale, own_weight);
      weights[pair / ROWS].of_row[pair % ROWS] = own_weight;
      if (pair % ROWS == 0) rescales[pair / ROWS] = rescale;
    }
    BARRIER;
    EACH(h, HEADS) {
      const Tile tile = weights[h];
      const float rescale = rescales[h];
      EACH(c, COLUMNS) {
        sum[h][c] *= rescale;
        EACH(r, ROWS) sum[h][c] = fma(tile.of_row[r], x[r][c], sum[h][c]);
      }
    }
  }

#define PARTIAL(head) (partials + ((sequence * heads + (head)) * splits + split) * (width + 2))
  EACH(h, HEADS) EACH(c, COLUMNS) {
    if (first_head + h < (u32)heads && HAS_COLUMN(c)) PARTIAL(first_head + h)[THREAD + c * GROUP_SIZE] = sum[h][c];
  }
  if (THREAD < PAIRS) team_sums[0][pair / ROWS].of_row[pair % ROWS] = weight;
  BARRIER;
  if (THREAD < PAIRS && pair % ROWS == 0 && first_head + pair / ROWS < (u32)heads) {
    EACH(r, ROWS - 1) weight += team_sums[0][pair / ROWS].of_row[r + 1];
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
