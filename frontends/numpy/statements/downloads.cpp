#include "frontends/numpy/statements/downloads.hpp"

#include "frontends/numpy/hooks/grid.hpp"
#include "frontends/numpy/statements/host/host_run.hpp"

namespace shunt::numpy {
namespace {

void copy_view(const Operand& view, char* to, char* from) {
  Grid grid{.data = {to + view.offset, from + view.offset}, .axes = {}};
  for (int axis = 0; axis < view.shape.rank; ++axis)
    grid.add({view.shape[axis], {view.strides[axis], view.strides[axis]}});
  std::ranges::sort(grid.axes, std::greater{}, [](const Axis& axis) { return std::abs(axis.steps[0]); });
  const auto copy = [&](const Block& block) { copy_block(block, bytes_of(view.type)); };
  constexpr Seconds time_for_a_byte = 0.1e-9;
  const Seconds expected = time_for_a_byte * static_cast<double>(grid.size() * bytes_of(view.type));
  const std::optional<Split> split =
      expected > Timings::longest_short_call ? split_for(expected) : std::nullopt;
  split ? static_cast<void>(grid.run(*split, false, copy)) : grid.for_each_block(0, grid.size(), copy);
}

}  // namespace

std::vector<Allocation*> note_stale_views(std::span<const Statement> statements,
                                          std::span<const std::shared_ptr<Allocation>> allocations) {
  for (const Statement& statement : statements) {
    const Operand& view = statement.output;
    Allocation& allocation = *view.memory;
    const bool is_all_stale =
        allocation.is_new || (!allocation.is_on_host && allocation.stale_views.empty()) ||
        static_cast<size_t>(view.shape.product() * bytes_of(view.type)) == allocation.bytes;
    allocation.is_on_host = false;
    if (is_all_stale) {
      allocation.stale_views.clear();
    } else if (std::ranges::none_of(allocation.stale_views,
                                    [&](const Operand& known) { return known.is_the_same_view(view); })) {
      allocation.stale_views.push_back(view);
    }
  }
  constexpr size_t most_views = 1024;
  std::vector<Allocation*> scattered;
  for (const auto& allocation : allocations) {
    if (allocation->is_alive && allocation->stale_views.size() > most_views)
      scattered.push_back(allocation.get());
  }
  return scattered;
}

size_t bring_to_the_host(Allocation& allocation, const Operand* part) {
  if (allocation.data == nullptr) allocation.stale_views.clear();
  const bool is_direct = allocation.stale_views.empty();
  Allocation between{.bytes = allocation.bytes};
  Allocation& target = is_direct ? allocation : between;
  const size_t bytes =
      give_memory_to(target) ? loaded_services()->download(allocation, part, target.data) : 0;
  if (bytes < allocation.bytes) {
    if (bytes > 0 && part != nullptr && !is_direct) copy_view(*part, allocation.data, between.data);
    return bytes;
  }
  for (const Operand& view : allocation.stale_views) copy_view(view, allocation.data, between.data);
  allocation.stale_views.clear();
  allocation.is_on_host = true;
  return bytes;
}

}  // namespace shunt::numpy
