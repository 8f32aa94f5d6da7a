// A thread computes WIDTH neighbouring elements, of which the first `room` exist. The printer defines the
// words in capitals.

KERNEL void run(OPERANDS, i64 items) {
  const INDEX item = (INDEX)GROUP * THREADS + THREAD;
  if (item >= (INDEX)items) return;
  FIND_KEPT_INDICES
  LOAD_PACKS
  OUTPUT_PACK results;
  UNROLLED for (i32 w = 0; w < WIDTH; ++w) {
    const OFFSET ahead = LESSER(w, room - 1);
    COMPUTE
    results.at[w] = RESULT;
  }
  if (OUTPUT_IS_PACKED && room >= WIDTH) {
    const OFFSET ahead = 0;
    *(GLOBAL OUTPUT_PACK*)&OUTPUT_ELEMENT = results;
    return;
  }
  UNROLLED for (i32 ahead = 0; ahead < WIDTH; ++ahead) {
    if (ahead < room) OUTPUT_ELEMENT = results.at[ahead];
  }
}
