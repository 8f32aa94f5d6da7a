// A thread computes WIDTH neighbouring elements, of which the first `room` exist. The printer defines the
// words in capitals.

KERNEL void run(OPERANDS, i64 items) {
  const INDEX item = (INDEX)GROUP * THREADS + THREAD;
  if (item >= (INDEX)items) return;
  FIND_KEPT_INDICES
  COMPUTE
  const OUTPUT_PACK results = {{RESULTS}};
  if (OUTPUT_IS_PACKED && room >= WIDTH) {
    *(GLOBAL OUTPUT_PACK*)&OUTPUT_ELEMENT(0) = results;
    return;
  }
  UNROLLED for (i32 ahead = 0; ahead < WIDTH; ++ahead) {
    if (ahead < room) OUTPUT_ELEMENT(ahead) = results.at[ahead];
  }
}
