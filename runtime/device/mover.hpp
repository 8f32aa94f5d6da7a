#pragma once

#include "core/settings/options.hpp"
#include "runtime/device/downloads.hpp"

namespace shunt {

/// A failure in work that several devices share, and whose it is.
struct RankError : DeviceError {
  RankError(const DeviceError& failure, Device& its_device) : DeviceError(failure), device(&its_device) {}

  Device* device;
};

/// Brings whole values and shards to a running device: from the host, or from other devices. Any thread may
/// use it. Its functions throw DeviceError.
class Mover {
 public:
  Mover(const Options& options, Recorder& recorder) : options_(options), recorder_(recorder) {}

  /// Evicts idle arrays if it must.
  [[nodiscard]] Pool::Block allocate(Device& device, size_t bytes) const;
  [[nodiscard]] Pool::Block upload(Device& device, const HostCopy& host, const Value& value,
                                   bool is_aside = false) const;

  /// Where a value's pieces lie for a device to read them over peer links, kept from eviction.
  struct Piece {
    Device* device;
    Pool::Block block;
    Region place;  ///< in bytes
  };
  /// Empty if the way through the host is faster, or the only one.
  [[nodiscard]] static std::vector<Piece> pieces_for(const Device& device, const Storage& storage,
                                                     size_t bytes);
  [[nodiscard]] Pool::Block gather(Device& device, std::span<const Piece> pieces, size_t bytes) const;

  /// The faster way, while both devices go on computing. A failure of `from` is a RankError.
  [[nodiscard]] Pool::Block pass(Device& from, const Pool::Block& block, Device& to, size_t bytes) const;

 private:
  const Options& options_;
  Recorder& recorder_;
};

/// A stage that copies the piece into `target`.
void add_fetch(Stage& stage, const Mover::Piece& piece, const Pool::Block& target);

}  // namespace shunt
