#pragma once

#include <atomic>
#include <cstdint>

namespace shunt::blas {

struct Call;
struct Signature;

/// Where the last call on a matrix ran. A program may take each part of a decomposition from a call of its
/// own, as in `svd(x)$u` and `svd(x)$v`. Two libraries differ in the signs of vectors and the order of
/// eigenvalues, so those parts fit together only if the calls run in one place.
class Precedent {
 public:
  /// A matrix that keeps coming back may move after so many calls. Rounds of two or three then stay together.
  static constexpr int calls_in_one_place = 6;

  /// Of a valid call's matrix. Null if its results cannot differ in that way.
  static Precedent* of(const Signature& signature, const Call& call);

  [[nodiscard]] bool exists() const { return calls_ > 0; }
  [[nodiscard]] bool binds() const { return calls_ % calls_in_one_place != 0; }
  /// Null for the original.
  [[nodiscard]] const char* device_id() const { return device_id_; }

  /// The text must last as long as the process.
  void follow(const char* device_id) {
    device_id_ = device_id;
    ++calls_;
  }

 private:
  std::atomic<uint64_t> fingerprint_;
  std::atomic<uint64_t> calls_;
  std::atomic<const char*> device_id_;
};

}  // namespace shunt::blas
