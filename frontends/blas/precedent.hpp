#pragma once

#include <atomic>
#include <cstdint>

namespace shunt::blas {

struct Call;
struct Signature;

/// Whose answer the last call on a matrix gave. A program may take each part of a decomposition from a call
/// of its own, as in `svd(x)$u` and `svd(x)$v`. Two libraries differ in the signs of vectors and the order of
/// eigenvalues, so those parts fit together only if all the calls give one library's answer.
class Precedent {
 public:
  /// Of a valid call's matrix. Null if its results cannot differ in that way.
  static Precedent* of(const Signature& signature, const Call& call);

  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] uint64_t fingerprint() const { return fingerprint_; }
  /// Null for the original, and if none exists.
  [[nodiscard]] const char* device_id() const { return exists_ ? device_id_.load() : nullptr; }

  /// The text must last as long as the process.
  void follow(const char* device_id) {
    device_id_ = device_id;
    exists_ = true;
  }

 private:
  std::atomic<uint64_t> fingerprint_;
  std::atomic<bool> exists_;
  std::atomic<const char*> device_id_;
};

}  // namespace shunt::blas
