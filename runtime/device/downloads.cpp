#include "runtime/device/downloads.hpp"

#include "runtime/device/lineage.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/scheduler.hpp"
#include "runtime/transfer/tiling.hpp"

namespace shunt {
namespace {

std::optional<HostCopy> saved_copy_of(const Storage& storage) {
  if (std::optional<HostCopy> copy = storage.host_copy()) return copy;
  const std::shared_ptr<Lineage> lineage = storage.lineage();
  return lineage ? lineage->state().copy : std::nullopt;
}

/// Tries each device that has the value, with the stage that `fill(stage, block)` makes.
template <class Fill>
bool from_a_device(const Storage& storage, size_t bytes, Recorder& recorder, const Fill& fill) {
  // After exit has begun it is still tried: a replay might take far longer.
  const process::DeviceWork work;
  for (const auto& [device, block] : storage.device_copies()) {
    if (device->lost() || process::in_forked_child()) continue;
    Stage stage;
    fill(stage, block);
    try {
      device->run_stage(stage);
      recorder.add_to_device(*device, {.bytes_out = bytes});
      return true;
    } catch (const DeviceError& failure) {
      device->note_failure(failure, nullptr);
      recorder.add_failover("download", *device, failure);
    }
  }
  return false;
}

bool download_run(const Storage& storage, size_t offset, std::span<std::byte> to, Recorder& recorder) {
  return from_a_device(storage, to.size(), recorder, [&](Stage& stage, const Pool::Block& block) {
    Route route = route_between(HostCopy::of_user(to.data()), block, {boolean, std::ssize(to)});
    route.origin = -static_cast<int64_t>(offset);
    add_transfers(stage.downloads, route, {0, std::ssize(to), 1, std::ssize(to)});
  });
}

/// What a shard, which lies at `place` in its value, has of the run of that value that `to` is for.
bool download_overlap(const Storage& shard, const Region& place, int64_t offset, std::span<std::byte> to,
                      Recorder& recorder) {
  const auto shards_bytes_before = [&](int64_t end) {
    return (end / place.pitch * place.width) +
           std::clamp<int64_t>((end % place.pitch) - place.offset, 0, place.width);
  };
  const int64_t begin = shards_bytes_before(offset);
  const int64_t end = shards_bytes_before(offset + std::ssize(to));
  if (begin == end) return true;
  const HostCopy dense = HostCopy::allocate(static_cast<size_t>(end - begin));
  if (!download_run(shard, static_cast<size_t>(begin), {dense.data, static_cast<size_t>(end - begin)},
                    recorder))
    return false;
  for (int64_t at = begin; at < end;) {
    const int64_t length = std::min(end - at, place.width - (at % place.width));
    const int64_t in_value = (at / place.width * place.pitch) + place.offset + (at % place.width);
    std::copy_n(dense.data + (at - begin), length, to.data() + (in_value - offset));
    at += length;
  }
  return true;
}

/// Of a value that is dense in `to`.
bool gather(const Storage::Shards& shards, size_t bytes, const HostCopy& to, Recorder& recorder) {
  std::atomic<bool> is_whole = true;
  const auto download_shard = [&](size_t index) {
    const Region region = shards.bytes_of_part(bytes, index);
    if (!download({boolean, region.width * region.rows}, *shards.parts[index],
                  window_onto(to, region, boolean), recorder))
      is_whole = false;
  };
  constexpr size_t worth_a_thread_each = size_t{1} << 20;
  Scheduler scheduler;
  for (size_t index = 0; index < shards.parts.size(); ++index) {
    scheduler.add({shards.group[bytes < worth_a_thread_each ? 0 : index]}, {},
                  [&, index] { download_shard(index); });
  }
  scheduler.run();
  return is_whole;
}

MemoryCopy matrix_copy(const HostCopy& to, const HostCopy& from, const Value& value, int64_t column_length) {
  const size_t element_bytes = bytes_of(value.dtype);
  const auto pitch_of = [&](const HostCopy& copy) {
    return static_cast<size_t>(copy.layout.place(column_length)) * element_bytes;
  };
  return {to.data,
          pitch_of(to),
          from.data,
          pitch_of(from),
          static_cast<size_t>(column_length) * element_bytes,
          static_cast<size_t>(value.elements / column_length),
          value.bytes() >= slot_bytes,
          value.triangle.side,
          element_bytes};
}

}  // namespace

HostCopy window_onto(const HostCopy& whole, const Region& region, DType dtype) {
  return HostCopy::of_user(
      whole.data + (static_cast<size_t>(whole.layout.place(region.offset)) * bytes_of(dtype)),
      region.rows > 1 ? Layout{region.width, whole.layout.place(region.pitch)} : whole.layout);
}

void copy_matrix(const HostCopy& to, const HostCopy& from, const Value& value, int64_t column_length) {
  copy_in_host_memory(matrix_copy(to, from, value, column_length));
}

bool has_non_finite(const HostCopy& matrix, const Value& value, int64_t column_length, size_t number_bytes) {
  CopyThreads& copy_threads = CopyThreads::instance();
  const CopyThreads::JobPtr job =
      copy_threads.start_screening(matrix_copy(matrix, matrix, value, column_length), number_bytes, false);
  copy_threads.finish(job);
  return job->has_found_non_finite();
}

Route route_between(const HostCopy& host, const Pool::Block& block, const Value& value) {
  return {host.data, host.layout, static_cast<shunt_buffer*>(block.get()), bytes_of(value.dtype),
          value.triangle};
}

bool download_part(const Storage& storage, size_t value_bytes, size_t offset, std::span<std::byte> to,
                   Recorder& recorder) {
  if (download_run(storage, offset, to, recorder)) return true;
  const std::shared_ptr<const Storage::Shards> shards = storage.shards();
  for (size_t index = 0; shards && index < shards->parts.size(); ++index) {
    if (!download_overlap(*shards->parts[index], shards->bytes_of_part(value_bytes, index),
                          static_cast<int64_t>(offset), to, recorder))
      return false;
  }
  return shards != nullptr;
}

bool download(const Value& value, const Storage& storage, const HostCopy& to, Recorder& recorder) {
  const auto all_of_it = [&](Stage& stage, const Pool::Block& block) {
    add_transfers(stage.downloads, route_between(to, block, value), {0, value.elements, 1, value.elements});
    add_first_touches({&stage, 1}, route_between(to, block, value), value.bytes());
  };
  if (from_a_device(storage, value.bytes(), recorder, all_of_it)) return true;
  // It may have been evicted since the caller looked.
  const std::optional<HostCopy> saved = saved_copy_of(storage);
  if (!saved) {
    const std::shared_ptr<const Storage::Shards> shards = storage.shards();
    return shards && gather(*shards, value.bytes(), to, recorder);
  }
  to.layout.dense() ? copy_in_host_memory(to.data, saved->data, value.bytes())
                    : copy_matrix(to, *saved, value, to.layout.row_length);
  return true;
}

bool download(const Value& value, const Storage& storage, const Target& to, Recorder& recorder) {
  if (!to.has_gaps()) return download(value, storage, HostCopy::of_user(to.span.data()), recorder);
  // A transfer takes rows at even distances. Beginning one costs about as much as copying this much.
  constexpr size_t least_slab_bytes = size_t{32} << 10;
  const size_t rows_axis = to.shape.size() - 2;
  const Layout layout{to.shape.back(), to.strides[rows_axis]};
  const int64_t slab = to.shape[rows_axis] * layout.row_length;
  if (static_cast<size_t>(slab) * to.element_bytes < least_slab_bytes) return false;
  return from_a_device(storage, value.bytes(), recorder, [&](Stage& stage, const Pool::Block& block) {
    for (int64_t first = 0; first < value.elements; first += slab) {
      Route route = route_between(HostCopy::of_user(to.place_of(first), layout), block, value);
      route.origin = -first;
      add_transfers(stage.downloads, route, {0, slab, 1, slab});
    }
  });
}

std::optional<HostCopy> bring_to_host(const Value& value, Storage& storage, Recorder& recorder) {
  if (std::optional<HostCopy> copy = storage.host_copy()) return copy;
  std::optional<HostCopy> copy = saved_copy_of(storage);
  if (!copy && !download(value, storage, copy.emplace(HostCopy::allocate(value.bytes())), recorder))
    return std::nullopt;
  storage.add(*copy);
  return storage.host_copy();
}

}  // namespace shunt
