#include "backends/cpu/simd/lanes.hpp"

namespace shunt::cpu::SHUNT_ISA {
namespace {

/// `Length` is 0 if it is known only at run time.
template <class Word, int64_t Length>
void pack_runs(void* block, const void* first, const Runs& runs) {
  using Any [[gnu::may_alias]] = Word;
  auto* __restrict out = static_cast<Any*>(block);
  const auto [given_length, stride, count, pitch] = runs;
  const int64_t length = Length > 0 ? Length : given_length;
  const auto with_stride = [&, count = count, pitch = pitch](int64_t step) __attribute__((always_inline)) {
    for (int64_t run = 0; run < count; ++run) {
      const Any* in = static_cast<const Any*>(first) + (run * pitch);
      for (int64_t i = 0; i < length; ++i) out[(run * length) + i] = in[i * step];
    }
  };
  if (stride == 0) return with_stride(0);
  if (stride == 2 && Length == 0) return with_stride(2);  // a part of complex numbers
  stride == 1 ? with_stride(1) : with_stride(stride);
}

// A loop over a few elements takes longer to start than to run, unless their number is compiled in.
template <class Word>
void pack_words(void* block, const void* first, const Runs& runs) {
  switch (runs.length) {
    case 2: return pack_runs<Word, 2>(block, first, runs);
    case 3: return pack_runs<Word, 3>(block, first, runs);
    case 4: return pack_runs<Word, 4>(block, first, runs);
    case 8: return pack_runs<Word, 8>(block, first, runs);
    case 16: return pack_runs<Word, 16>(block, first, runs);
    default: return pack_runs<Word, 0>(block, first, runs);
  }
}

template <class Visitor>
void with_word_of(size_t bytes, const Visitor& visit) {
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

}  // namespace

void pack(void* block, const void* first, const Runs& runs, size_t bytes) {
  with_word_of(bytes, [&]<class Word>(Word) { pack_words<Word>(block, first, runs); });
}

void unpack(const void* block, void* first, const Runs& runs, size_t bytes) {
  with_word_of(bytes, [&, runs = runs]<class Word>(Word) {
    using Any [[gnu::may_alias]] = Word;
    const auto* __restrict in = static_cast<const Any*>(block);
    for (int64_t run = 0; run < runs.count; ++run) {
      Any* out = static_cast<Any*>(first) + (run * runs.pitch);
      for (int64_t i = 0; i < runs.length; ++i) out[i * runs.stride] = *in++;
    }
  });
}

}  // namespace shunt::cpu::SHUNT_ISA
