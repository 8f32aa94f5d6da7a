// An element and its index become an Entry: one long number that is greater the earlier it belongs in the
// result. No two are equal, so the result does not depend on the order in which threads come.
//
// Elements are handled as BITS. SIGN is their top bit, and INFINITE is the bits of infinity, or 0 for integers.
// A group has GROUP_SIZE threads, one for each value of a digit, and room for CAPACITY entries.

#define WORDS (sizeof(BITS) == 8 ? 3 : 2)
#define CHUNK (CAPACITY / 2)
#define EACH_WORD UNROLLED for (i32 i = 0; i < WORDS; ++i)
#define FOR_THIS_THREAD UNROLLED for (u32 i = 0; i < CHUNK / GROUP_SIZE; ++i)  // its share of a chunk

typedef struct ALIGNED(WORDS == 2 ? 8 : 4) {
  u32 word[WORDS];  // the most significant first
} Entry;

FUNCTION Entry entry_of(BITS x, u32 index) {
  const BITS size = x & (BITS)~SIGN;
  BITS key = x ^ SIGN;
  if (INFINITE != 0) key = size > INFINITE ? (BITS)~(BITS)0 : (x & SIGN) != 0 ? (BITS)(SIGN - size) : key;
  const u64 aligned = (u64)key << (64 - 8 * sizeof(BITS));
  Entry entry;
  entry.word[0] = (u32)(aligned >> 32);
  entry.word[1] = (u32)aligned;
  entry.word[WORDS - 1] = ~index;
  return entry;
}

FUNCTION Entry filled_with(u32 word) {
  Entry entry;
  EACH_WORD entry.word[i] = word;
  return entry;
}

FUNCTION bool is_at_least(Entry a, Entry b) {
  const u64 high_a = ((u64)a.word[0] << 32) | a.word[1];
  const u64 high_b = ((u64)b.word[0] << 32) | b.word[1];
  return WORDS == 2 || high_a != high_b ? high_a >= high_b : a.word[WORDS - 1] >= b.word[WORDS - 1];
}

// A quick test that most elements fail. It passes NaN, and passes everything if the bound is no number's.
FUNCTION bool may_reach(BITS x, Entry bound) {
  if (sizeof(BITS) != 4 || INFINITE == 0) return is_at_least(entry_of(x, 0), bound);
  const u32 key = bound.word[0];
  const u32 bits = key >= 0x80000000u ? key - 0x80000000u : LESSER(0x80000000u - key, 0x7FFFFFFFu) | 0x80000000u;
  return !(BITS_FLOAT((i32)x) < BITS_FLOAT((i32)bits));
}

FUNCTION u32 rank_among(IN_LOCAL const Entry* rivals, u32 count, Entry own) {
  u32 rank = 0;
  for (u32 i = 0; i < count; ++i) rank += is_at_least(own, rivals[i]) ? 0 : 1;
  return rank;
}

FUNCTION u32 digit_of(Entry entry, u32 place) {
  u32 word = 0;
  EACH_WORD word = place / 4 == i ? entry.word[i] : word;
  return (word >> (24 - 8 * (place % 4))) & 255;
}

FUNCTION Entry with_digit(Entry entry, u32 place, u32 digit) {
  const u32 shift = 24 - 8 * (place % 4);
  EACH_WORD entry.word[i] = place / 4 == i ? (entry.word[i] & ~(255u << shift)) | (digit << shift) : entry.word[i];
  return entry;
}

// A selection under way. The k-th entry lies from `low` to `high`, which agree in their first `place` digits.
typedef struct {
  Entry low, high;
  u32 place;
  u32 above;  // how many entries lie above `high`
  u32 kept;   // how many lie at or above `low`
} Search;

FUNCTION Search search_among(u32 count) {
  const Search search = {filled_with(0), filled_with(~0u), 0, 0, count};
  return search;
}

FUNCTION bool is_undecided(Search search, Entry entry) {
  return is_at_least(entry, search.low) && is_at_least(search.high, entry);
}

typedef struct {
  u32 counts[GROUP_SIZE];
  u32 sixteens[16];
  u32 digit, above, kept;
} Histogram;

// Fixes the next digit, from the counts of the undecided entries, and clears those.
FUNCTION Search narrow(Search search, IN_LOCAL Histogram* histogram, u32 k) {
  BARRIER;
  const u32 own = histogram->counts[THREAD];
  u32 above = 0;
  UNROLLED for (u32 i = 1; i < 16; ++i) above += i > THREAD % 16 ? histogram->counts[THREAD / 16 * 16 + i] : 0;
  if (THREAD % 16 == 0) histogram->sixteens[THREAD / 16] = above + own;
  BARRIER;
  above += search.above;
  UNROLLED for (u32 i = 1; i < 16; ++i) above += i > THREAD / 16 ? histogram->sixteens[i] : 0;
  if (above < k && k <= above + own) {
    histogram->digit = THREAD;
    histogram->above = above;
    histogram->kept = above + own;
  }
  histogram->counts[THREAD] = 0;
  BARRIER;
  const Search next = {with_digit(search.low, search.place, histogram->digit),
                       with_digit(search.high, search.place, histogram->digit), search.place + 1, histogram->above,
                       histogram->kept};
  return next;
}

// A bitonic network whose comparisons all point one way, so that it needs no padding.
FUNCTION void sort_descending(IN_LOCAL Entry* entries, u32 count) {
  u32 size = 2;
  for (u32 distance = 1; size / 2 < count; distance = distance > 1 ? distance / 2 : (size *= 2) / 2) {
    BARRIER;
    for (u32 pair = THREAD;; pair += GROUP_SIZE) {
      const u32 first = 2 * pair - (pair & (distance - 1));
      if (first >= count) break;
      const u32 second = first ^ (2 * distance == size ? size - 1 : distance);
      if (second >= count) continue;
      const Entry a = entries[first];
      const Entry b = entries[second];
      if (is_at_least(a, b)) continue;
      entries[first] = b;
      entries[second] = a;
    }
  }
  BARRIER;
}

#define INPUT GLOBAL const BITS* RESTRICT x, i64 x_offset, i64 row_stride, i64 length
#define OUTPUTS GLOBAL BITS* RESTRICT values, i64 values_offset, GLOBAL i64* RESTRICT indices, i64 indices_offset, i64 k
#define ROW(row) (x + x_offset + (row) * row_stride)
#define WRITE(row, rank, entry)                                       \
  {                                                                   \
    const u32 index = ~(entry).word[WORDS - 1];                       \
    values[values_offset + (row) * k + (rank)] = ROW(row)[index];     \
    indices[indices_offset + (row) * k + (rank)] = index;             \
  }

// For rows that fit in a group, several at once: an element's rank is the number of those that beat it.
KERNEL void rank_short_rows(INPUT, OUTPUTS, i64 rows) {
  LOCAL Entry entries[GROUP_SIZE];
  const u32 n = (u32)length;
  const i64 row = (i64)GROUP * (GROUP_SIZE / n) + THREAD / n;
  const bool exists = THREAD / n < GROUP_SIZE / n && row < rows;
  const Entry own = entry_of(exists ? ROW(row)[THREAD % n] : 0, THREAD % n);
  entries[THREAD] = own;
  BARRIER;
  if (!exists) return;
  const u32 rank = rank_among(entries + THREAD / n * n, n, own);
  if (rank < k) WRITE(row, rank, own)
}

// An entry that the k-th best of a long row is very likely to beat, though not by much. Each thread takes the best
// of its SAMPLES, which come from all over the row, and the guess is the one of those that has this rank.
FUNCTION Entry guess_from_samples(GLOBAL const BITS* row, u32 begin, u32 end, u32 rank, IN_LOCAL Entry* room) {
  const u32 stride = (end - begin) / (SAMPLES / NEIGHBOURS);
  Entry best = filled_with(0);
  UNROLLED for (u32 i = 0; i < SAMPLES; i += GROUP_SIZE) {
    const u32 index = begin + (i + THREAD) / NEIGHBOURS * stride + THREAD % NEIGHBOURS;
    const Entry sample = entry_of(row[index], index);
    best = is_at_least(sample, best) ? sample : best;
  }
  room[THREAD] = best;
  BARRIER;
  if (rank_among(room, GROUP_SIZE, best) == rank) room[GROUP_SIZE] = best;
  BARRIER;
  return room[GROUP_SIZE];
}

// For k up to CHUNK. A group reads its part of a row once, and holds on to what beats the k-th best so far.
// The row is that of x if `from` is negative, and else `length` entries of an earlier stage. With several
// splits, each leaves its best k at `to`. Unless `rank_to_guess` is 0, it begins with a guess at the k-th best,
// and reads the row again in the rare case that this was too high.
KERNEL_FOR(GROUP_SIZE, GROUPS_AT_ONCE)
void select_in_one_pass(INPUT, OUTPUTS, GLOBAL Entry* scratch, i64 from, i64 to, i64 splits, i64 rank_to_guess) {
  LOCAL Entry held[CAPACITY];
  LOCAL Histogram histogram;
  LOCAL u32 count;
  const i64 row = GROUP / (u32)splits;
  const u32 split = GROUP % (u32)splits;
  const u32 span = (u32)length / (u32)splits;
  const u32 begin = split * span;
  const u32 end = split + 1 == splits ? (u32)length : begin + span;
  const u32 chunks = (end - begin - 1) / CHUNK + 1;
  Entry least = filled_with(0);
  if (rank_to_guess > 0) least = guess_from_samples(ROW(row), begin, end, (u32)rank_to_guess, held);
  histogram.counts[THREAD] = 0;
  if (THREAD == 0) count = 0;
  BARRIER;

  BITS next[CHUNK / GROUP_SIZE];  // each chunk is fetched while the one before it is worked on
  for (u32 turn = 0; turn < chunks; ++turn) {
    // The last chunk comes first, so that a rising row is no harder than a falling one.
    const u32 first = begin + (turn == 0 ? chunks - 1 : turn - 1) * CHUNK + THREAD;
    Entry fresh[CHUNK / GROUP_SIZE];
    u32 candidates = 0;
    if (from < 0 && turn > 0) {
      FOR_THIS_THREAD candidates |= may_reach(next[i], least) ? 1u << i : 0;
    } else {
      FOR_THIS_THREAD {
        const u32 index = LESSER(first + i * GROUP_SIZE, end - 1);
        fresh[i] = from < 0 ? entry_of(ROW(row)[index], index) : (scratch + from + row * length)[index];
      }
      FOR_THIS_THREAD {
        if (is_at_least(fresh[i], least) && first + i * GROUP_SIZE < end) held[ATOMIC_INCREMENT(&count)] = fresh[i];
      }
    }
    BITS elements[CHUNK / GROUP_SIZE];
    FOR_THIS_THREAD elements[i] = next[i];
    if (from < 0 && turn + 1 < chunks) {
      GLOBAL const BITS* ahead = ROW(row) + (begin + turn * CHUNK + THREAD);
      FOR_THIS_THREAD next[i] = ahead[i * GROUP_SIZE];
    }
    // Few threads have a candidate, and threads in step take their first ones together.
    for (; candidates != 0; candidates &= candidates - 1) {
      const u32 which = ONES_IN((candidates - 1) & ~candidates);
      BITS element = 0;
      FOR_THIS_THREAD element = i == which ? elements[i] : element;
      const Entry entry = entry_of(element, first + which * GROUP_SIZE);
      if (is_at_least(entry, least)) held[ATOMIC_INCREMENT(&count)] = entry;
    }
    BARRIER;
    const u32 before = count;
    BARRIER;

    // Until the end, it is enough to make room for some more chunks.
    const u32 enough = turn + 1 == chunks ? (u32)k : before > CHUNK ? LESSER((u32)(k + k / 2), CHUNK) : before;
    if (before < enough) {
      least = filled_with(0);
      turn = ~0u;
      if (THREAD == 0) count = 0;
    }
    if (before == enough) continue;
    Search search = search_among(before);
    while (search.kept > enough) {
      for (u32 i = THREAD; i < before; i += GROUP_SIZE) {
        if (is_undecided(search, held[i])) ATOMIC_INCREMENT(&histogram.counts[digit_of(held[i], search.place)]);
      }
      if (THREAD == 0) count = 0;
      search = narrow(search, &histogram, (u32)k);
      least = is_at_least(search.low, least) ? search.low : least;
    }
    // What is written in one round lies before what the next one reads.
    for (u32 done = search.kept < before ? 0 : before; done < before; done += CHUNK) {
      FOR_THIS_THREAD fresh[i] = held[LESSER(done + i * GROUP_SIZE + THREAD, before - 1)];
      BARRIER;
      FOR_THIS_THREAD {
        if (is_at_least(fresh[i], least) && done + i * GROUP_SIZE + THREAD < before) held[ATOMIC_INCREMENT(&count)] = fresh[i];
      }
    }
    BARRIER;
  }

  sort_descending(held, splits == 1 ? (u32)k : 0);
  for (u32 rank = THREAD; rank < (u32)k; rank += GROUP_SIZE) {
    if (splits > 1) scratch[to + (i64)GROUP * k + rank] = held[rank];
    else WRITE(row, rank, held[rank])
  }
}

// For a larger k, many groups take part in each row's search, one digit at a time. Then the chosen entries
// are sorted in runs, which are merged.

typedef struct {
  Search search;
  u32 collected;
  u32 counts[GROUP_SIZE];
} RowSearch;

KERNEL void begin_search(GLOBAL RowSearch* searches, i64 length) {
  searches[GROUP].counts[THREAD] = 0;
  if (THREAD > 0) return;
  searches[GROUP].search = search_among((u32)length);
  searches[GROUP].collected = 0;
}

KERNEL void count_digits(INPUT, i64 k, GLOBAL RowSearch* searches, i64 splits) {
  LOCAL u32 counts[GROUP_SIZE];
  const i64 row = GROUP / (u32)splits;
  const Search search = searches[row].search;
  counts[THREAD] = 0;
  BARRIER;
  for (i64 i = GROUP % (u32)splits * GROUP_SIZE + THREAD; i < length && search.kept > k; i += splits * GROUP_SIZE) {
    const Entry entry = entry_of(ROW(row)[i], (u32)i);
    if (is_undecided(search, entry)) ATOMIC_INCREMENT(&counts[digit_of(entry, search.place)]);
  }
  BARRIER;
  if (counts[THREAD] > 0) ATOMIC_ADD(&searches[row].counts[THREAD], counts[THREAD]);
}

KERNEL void fix_digit(GLOBAL RowSearch* searches, i64 k) {
  LOCAL Histogram histogram;
  GLOBAL RowSearch* own = searches + GROUP;
  const Search search = own->search;
  histogram.counts[THREAD] = own->counts[THREAD];
  own->counts[THREAD] = 0;
  const Search next = narrow(search, &histogram, (u32)k);
  if (THREAD == 0 && search.kept > k) own->search = next;
}

KERNEL void collect(INPUT, i64 k, GLOBAL RowSearch* searches, i64 splits, GLOBAL Entry* scratch, i64 to) {
  const i64 row = GROUP / (u32)splits;
  const Entry least = searches[row].search.low;
  for (i64 i = GROUP % (u32)splits * GROUP_SIZE + THREAD; i < length; i += splits * GROUP_SIZE) {
    const Entry entry = entry_of(ROW(row)[i], (u32)i);
    if (is_at_least(entry, least)) scratch[to + row * k + ATOMIC_INCREMENT(&searches[row].collected)] = entry;
  }
}

KERNEL void sort_runs(GLOBAL Entry* scratch, i64 at, i64 k) {
  LOCAL Entry held[CHUNK];
  const u32 runs = (u32)((k - 1) / CHUNK + 1);
  const u32 count = (u32)LESSER(k - GROUP % runs * CHUNK, CHUNK);
  GLOBAL Entry* run = scratch + at + GROUP / runs * k + GROUP % runs * CHUNK;
  for (u32 i = THREAD; i < count; i += GROUP_SIZE) held[i] = run[i];
  sort_descending(held, count);
  for (u32 i = THREAD; i < count; i += GROUP_SIZE) run[i] = held[i];
}

// Each entry finds by bisection how many of the neighbouring run go before it.
KERNEL void merge_runs(INPUT, OUTPUTS, GLOBAL Entry* scratch, i64 from, i64 to, i64 rows, i64 run) {
  const i64 flat = (i64)GROUP * GROUP_SIZE + THREAD;
  if (flat >= rows * k) return;
  const i64 row = flat / k;
  const i64 own = flat - row * k;
  GLOBAL const Entry* entries = scratch + from + row * k;
  const Entry entry = entries[own];
  const i64 neighbour = (own & -run) ^ run;
  i64 low = neighbour;
  for (i64 high = LESSER(neighbour + run, k); low < high;) {
    const i64 middle = (low + high) / 2;
    if (is_at_least(entries[middle], entry)) low = middle + 1;
    else high = middle;
  }
  const i64 rank = (own & ~run) + low - neighbour;
  if (2 * run < k) scratch[to + row * k + rank] = entry;
  else WRITE(row, rank, entry)
}
