#include "runtime/transfer/pipelines.hpp"

#include <algorithm>

#include "runtime/trace/timeline.hpp"

namespace shunt {

Pipelines::Pipelines(const Plugin& plugin, const OpenDevice& device, std::string device_id, bool never_waits)
    : make_([&plugin, &device, id = std::move(device_id), never_waits](Pipeline::Role role) {
        return std::make_unique<Pipeline>(plugin, device, id, never_waits, role);
      }) {
  entries_.front().pipeline = make_(Pipeline::Role::main);
}

auto Pipelines::take(bool needs_the_first, bool spares_the_first) -> Entry& {
  const std::span<Entry> suitable = needs_the_first
                                        ? std::span(entries_.data(), 1)
                                        : std::span<Entry>(entries_).subspan(spares_the_first ? 1 : 0);
  std::unique_lock lock(mutex_);
  given_back_.wait(lock, [&] { return !std::ranges::all_of(suitable, &Entry::is_taken); });
  Entry& entry = *std::ranges::find(suitable, false, &Entry::is_taken);
  entry.is_taken = true;
  return entry;
}

void Pipelines::give_back(Entry& entry) {
  const std::lock_guard lock(mutex_);
  entry.is_taken = false;
  given_back_.notify_all();
}

void Pipelines::run(std::span<const Stage> stages, const Staging& staging, size_t& committed,
                    const char* name, bool spares_the_first) {
  // A timeline has one lane for a device's kernels.
  Entry& entry = take(timeline::is_on() && !spares_the_first, spares_the_first);
  const auto give_it_back = [this](Entry* taken) { give_back(*taken); };
  const std::unique_ptr<Entry, decltype(give_it_back)> taken(&entry, give_it_back);
  if (!entry.pipeline) {
    std::unique_ptr<Pipeline> made = make_(Pipeline::Role::spare);
    const std::lock_guard lock(mutex_);
    entry.pipeline = std::move(made);
  }
  entry.pipeline->run(stages, staging, committed, name);
}

size_t Pipelines::pinned_bytes() const {
  const std::lock_guard lock(mutex_);
  size_t bytes = 0;
  for (const Entry& entry : entries_) bytes += entry.pipeline ? entry.pipeline->pinned_bytes() : 0;
  return bytes;
}

}  // namespace shunt
