#include "runtime/profile/loop_history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "core/types/shape.hpp"
#include "runtime/os/files.hpp"

namespace shunt {
namespace {

constexpr size_t most_loops = 256;

/// Keys and steps, the latest first.
using Records = std::vector<std::pair<size_t, int64_t>>;

Records records_in(const std::string& path) {
  std::istringstream text(read_file(path).value_or(""));
  Records records;
  for (Records::value_type next; records.size() < most_loops && text >> next.first >> next.second;)
    records.push_back(next);
  return records;
}

void save(const std::string& path, size_t key, int64_t steps) {
  std::string text = fmt::format("{} {}\n", key, steps);
  for (const auto& [other, its_steps] : records_in(path)) {
    if (other != key) text += fmt::format("{} {}\n", other, its_steps);
  }
  write_cache_file(path, text);
}

}  // namespace

// A loop is known by its largest kernel, since its graphs may begin and end anywhere.
int LoopHistory::count(const KernelGraph& graph, const std::string& cache_dir) {
  constexpr int64_t fewest_elements = int64_t{1} << 18;
  const auto size_of = [](const Kernel& kernel) {
    return std::pair(element_count(kernel.extents), kernel.inputs.size());
  };
  const Kernel& largest = *std::ranges::max_element(graph.kernels, {}, size_of);
  if (element_count(largest.extents) < fewest_elements || cache_dir.empty()) return 0;
  const int64_t steps = std::ranges::count(graph.kernels, size_of(largest), size_of);
  const size_t key = largest.signature() + static_cast<size_t>(element_count(largest.extents));
  const std::string path = cache_dir + "/loops";

  const std::lock_guard lock(mutex_);
  if (loops_.size() == most_loops && !loops_.contains(key)) return 0;
  Loop& loop = loops_[key];
  loop.steps += steps;
  int64_t earlier_steps = 0;
  if (loop.graphs++ == 0) {
    const Records records = records_in(path);
    const auto found = std::ranges::find(records, key, &Records::value_type::first);
    if (found != records.end()) earlier_steps = std::max<int64_t>(found->second, 0);
  }
  // Saving as it goes needs no exit handler, and a run that ends early leaves a short loop on record.
  constexpr int64_t fewest_steps = 16;
  if (earlier_steps > steps ||
      (loop.graphs > 1 && loop.steps >= std::max(fewest_steps, loop.saved_steps * 5 / 4)))
    save(path, key, loop.saved_steps = loop.steps);
  return static_cast<int>(std::clamp<int64_t>((earlier_steps / steps) - 1, 0, 1 << 20));
}

}  // namespace shunt
