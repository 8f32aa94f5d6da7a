#pragma once

#include "runtime/device/recorder.hpp"
#include "runtime/device/storage.hpp"
#include "runtime/memory/target.hpp"

/// Whole values, from the devices that have them to the host.
namespace shunt {

/// It does not keep the memory alive.
HostCopy window_onto(const HostCopy& whole, const Region& region, DType dtype);

/// In host memory, and only the value's triangle if it has one.
void copy_matrix(const HostCopy& to, const HostCopy& from, const Value& value, int64_t column_length);
/// Whether that much of it holds NaN or infinity. See Screening.
bool has_non_finite(const HostCopy& matrix, const Value& value, int64_t column_length, size_t number_bytes);

Route route_between(const HostCopy& host, const Pool::Block& block, const Value& value);

/// Copies a value that is on some device or in shards, or has been saved from one, into host memory. False if
/// no device gives it back, and then `to` may hold a part of it.
[[nodiscard]] bool download(const Value& value, const Storage& storage, const HostCopy& to,
                            Recorder& recorder);

/// The same into memory that may have gaps. Also false if those make the transfers too many.
[[nodiscard]] bool download(const Value& value, const Storage& storage, const Target& to, Recorder& recorder);

/// A run of a value's bytes, from a device that has the value, or from its shards. False if they do not give
/// it.
[[nodiscard]] bool download_part(const Storage& storage, size_t value_bytes, size_t offset,
                                 std::span<std::byte> to, Recorder& recorder);

/// The storage's copy on the host, which it is given if it has none. Nothing if the download fails.
std::optional<HostCopy> bring_to_host(const Value& value, Storage& storage, Recorder& recorder);

}  // namespace shunt
