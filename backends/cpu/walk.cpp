#include "backends/cpu/walk.hpp"

namespace shunt::cpu {
namespace {

template <class Word>
void copy_words(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count) {
  using Any [[gnu::may_alias]] = Word;
  auto* __restrict out = static_cast<Any*>(to);
  const auto* in = static_cast<const Any*>(from);
  if (to_stride == 1 && from_stride == 0) {
    const Word value = *in;
    for (int64_t i = 0; i < count; ++i) out[i] = value;
  } else if (to_stride == 1 && from_stride == 1) {
    memcpy(to, from, static_cast<size_t>(count) * sizeof(Word));
  } else {
    for (int64_t i = 0; i < count; ++i) out[i * to_stride] = in[i * from_stride];
  }
}

}  // namespace

void copy_run(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count,
              size_t bytes) {
  switch (bytes) {
    case 1: return copy_words<uint8_t>(to, to_stride, from, from_stride, count);
    case 2: return copy_words<uint16_t>(to, to_stride, from, from_stride, count);
    case 4: return copy_words<uint32_t>(to, to_stride, from, from_stride, count);
    default: return copy_words<uint64_t>(to, to_stride, from, from_stride, count);
  }
}

}  // namespace shunt::cpu
