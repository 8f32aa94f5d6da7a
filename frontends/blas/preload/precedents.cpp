#include <algorithm>
#include <cstring>

#include "frontends/blas/call.hpp"

namespace shunt::blas {
namespace {

// A new matrix takes the place of whichever has the same slot.
constinit Precedent precedents[4096]{};

bool has_many_answers(const Routine& routine, const Call& call) {
  if (routine.id == Id::gesvd) return call.modes[0] != 'N' || call.modes[1] != 'N';
  return routine.id == Id::geev ||
         ((routine.id == Id::gesdd || routine.finds_eigenvalues()) && call.modes[0] != 'N');
}

// Reading all of it would show in the time of a device's call. So it takes samples, if an `Orientation` can
// later tell two matrices apart.
uint64_t fingerprint_of(const Signature& signature, const Call& call) {
  constexpr int64_t most_columns = 512;
  const Routine& routine = *signature.routine;
  const int64_t rows = call.sizes[0];
  const int64_t columns = call.sizes[routine.size_count - 1];
  const char uplo = routine.finds_eigenvalues() ? call.modes[routine.mode_count - 1] : '\0';
  const size_t element_bytes = shunt_dtype_bytes(signature.dtype);
  uint64_t fingerprint = 0;
  const auto add = [&](uint64_t bits) {
    fingerprint = (fingerprint ^ bits) * 0x9E3779B97F4A7C15U;
    fingerprint ^= fingerprint >> 29;
  };
  const auto add_real_part = [&](int64_t row, int64_t column) {
    uint64_t bits = 0;
    std::memcpy(&bits,
                static_cast<const char*>(call.matrices[0].data) +
                    (static_cast<size_t>(row + (column * call.matrices[0].length)) * element_bytes),
                signature.is_double() ? sizeof(double) : sizeof(float));
    add(bits);
  };
  for (const int64_t each : {static_cast<int64_t>(routine.id), int64_t{signature.dtype}, rows, columns})
    add(static_cast<uint64_t>(each));
  const bool reads_all = routine.id == Id::geev || asks_for_less(routine, call);
  for (int64_t column = 0; column < columns; column += reads_all ? 1 : 1 + (columns / most_columns)) {
    const int64_t first = uplo == 'L' ? column : 0;
    const int64_t count = (uplo == 'U' ? column + 1 : rows) - first;
    add_real_part(std::min(column, rows - 1), column);
    add_real_part(first + (((column * 7919) + rows) / 3 % count), column);
    for (int64_t row = first; reads_all && row < first + count; ++row) add_real_part(row, column);
  }
  return fingerprint;
}

}  // namespace

Precedent* Precedent::of(const Signature& signature, const Call& call) {
  if (!has_many_answers(*signature.routine, call)) return nullptr;
  const uint64_t fingerprint = fingerprint_of(signature, call);
  Precedent& precedent = precedents[fingerprint % std::size(precedents)];
  if (precedent.fingerprint_.exchange(fingerprint) != fingerprint) precedent.exists_ = false;
  return &precedent;
}

}  // namespace shunt::blas
