// A thread computes WIDTH neighbouring elements, of which the first `room` exist. With subgroups, several threads
// compute each. The printer defines the words in capitals.

RUN void run(OPERANDS, i64 items, i64 subgroup_bits) {
  const u32 subgroup = HAS_SUBGROUPS ? 1u << subgroup_bits : 1;
  INDEX item = ((INDEX)GROUP * THREADS + THREAD) >> (HAS_SUBGROUPS ? subgroup_bits : 0);
  if (item >= (INDEX)items) return;
#ifdef ROW_LENGTH
  // Threads in step wait for the last of them to leave a loop. Those of a patch leave sooner than those of a line.
  const INDEX row = (INDEX)ROW_LENGTH;
  const INDEX band = item / 8 / row * row * 8;
  if (((INDEX)items - band) / 8 >= row) item = band + (item - band) % 8 * row + (item - band) / 8;
#endif
  FIND_KEPT_INDICES
  COMPUTE
  if ((THREAD & (subgroup - 1)) != 0) return;
  STORE_RESULTS
}
