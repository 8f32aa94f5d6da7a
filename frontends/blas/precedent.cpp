// The preload links nothing but libc.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "frontends/blas/call.hpp"

namespace shunt::blas {

Precedent& Precedents::of(uint64_t fingerprint) {
  constexpr uint64_t most_tries = 32;
  const auto slot_at = [&](uint64_t step) -> Precedent& {
    return slots_[(fingerprint + step) % std::size(slots_)];
  };
  for (uint64_t step = 0; step < most_tries; ++step) {
    uint64_t found = 0;
    if (slot_at(step).fingerprint_.compare_exchange_strong(found, fingerprint) || found == fingerprint)
      return slot_at(step);
  }
  Precedent& replaced = slot_at((fingerprint >> 32U) % most_tries);
  replaced.answerer_ = nullptr;
  replaced.fingerprint_ = fingerprint;
  return replaced;
}

bool has_many_answers(const Routine& routine, const Call& call) {
  if (routine.id == Id::gesvd) return call.modes[0] != 'N' || call.modes[1] != 'N';
  return routine.id == Id::geev ||
         ((routine.id == Id::gesdd || routine.finds_eigenvalues()) && call.modes[0] != 'N');
}

uint64_t fingerprint_of(const Signature& signature, const Call& call, int64_t share, int64_t shares) {
  const Routine& routine = *signature.routine;
  const int64_t rows = call.sizes[0];
  const int64_t columns = call.sizes[routine.size_count - 1];
  const char uplo = routine.finds_eigenvalues() ? call.modes[routine.mode_count - 1] : '\0';
  const auto element_bytes = static_cast<int64_t>(shunt_dtype_bytes(signature.dtype));
  uint64_t sum = 0;
  for (int64_t column = share; column < columns; column += shares) {
    const int64_t first = uplo == 'L' ? column : 0;
    const int64_t count = (uplo == 'U' ? column + 1 : rows) - first;
    auto hash =
        static_cast<uint64_t>((column << 16) + (static_cast<int64_t>(routine.id) << 8) + signature.dtype);
    for (int index = 0; index < (routine.is_generalised() ? 2 : 1); ++index) {
      const auto [data, leading] = call.matrices[index];
      hash = XXH3_64bits_withSeed(
          static_cast<const char*>(data) + ((first + (column * leading)) * element_bytes),
          static_cast<size_t>(count * element_bytes), hash);
    }
    sum += hash;
  }
  return sum;
}

}  // namespace shunt::blas
