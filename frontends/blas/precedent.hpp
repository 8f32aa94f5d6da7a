#pragma once

#include <atomic>
#include <cstdint>

namespace shunt::blas {

struct Call;
struct Routine;
struct Signature;

/// Whose answer the last call on a matrix gave. A program may take each part of a decomposition from a call
/// of its own, as in `svd(x)$u` and `svd(x)$v`. Two libraries differ in the signs of vectors and the order of
/// eigenvalues, so those parts fit together only if all the calls give one library's answer.
class Precedent {
 public:
  [[nodiscard]] bool exists() const { return answerer_ != nullptr; }
  [[nodiscard]] uint64_t fingerprint() const { return fingerprint_; }
  /// Null for the original, and if none exists.
  [[nodiscard]] const char* device_id() const {
    const char* id = answerer_;
    return id != nullptr && *id != '\0' ? id : nullptr;
  }

  /// The text must last as long as the process.
  void follow(const char* device_id) { answerer_ = device_id != nullptr ? device_id : ""; }

 private:
  friend class Precedents;

  std::atomic<uint64_t> fingerprint_;
  std::atomic<const char*> answerer_;
};

/// It begins to forget at about 80,000 matrices.
class Precedents {
 public:
  Precedent& of(uint64_t fingerprint);

 private:
  Precedent slots_[1 << 17];
};

/// Whether two libraries' results for a valid call may differ in that way.
bool has_many_answers(const Routine& routine, const Call& call);

/// A call's fingerprint is the sum of those of its shares, which threads can find at once.
uint64_t fingerprint_of(const Signature& signature, const Call& call, int64_t share = 0, int64_t shares = 1);

}  // namespace shunt::blas
