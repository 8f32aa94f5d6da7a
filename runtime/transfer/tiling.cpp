#include "runtime/transfer/tiling.hpp"

#include <algorithm>
#include <utility>

#include "core/operations/operations.hpp"
#include "core/partition/blocks.hpp"
#include "planner/cost_model.hpp"
#include "runtime/memory/memory_copy.hpp"

namespace shunt {
namespace {

// Below this, a transfer of rows is slower than one of the whole value.
constexpr size_t shortest_row_bytes = 1024;

/// Follows how much of one input has been uploaded.
class InputStream {
 public:
  InputStream(const KernelGraph& graph, const Kernel& kernel, size_t value, const Route& route)
      : route_(route), elements_(graph.values[value].elements), whole_(Box::whole(kernel.extents)) {
    if (std::ranges::count(kernel.inputs, value, &Operand::value) != 1) return;
    const Strides& strides = std::ranges::find(kernel.inputs, value, &Operand::value)->strides;
    const std::optional<Region> read = footprint(whole_, strides);
    if (read && read->rows == 1 && read->width == elements_) strides_ = &strides;
  }

  void add_uploads(std::vector<Transfer>& uploads, const Box& tile) {
    if (complete_) return;
    const std::optional<size_t> tiled = axis_tiled_by(tile);
    // Tiles that have gone part of the way along one axis may take the rest along another.
    const bool turns = axis_ && tiled && tiled != axis_ && uploaded_ < whole_.end(*axis_);
    if (turns) whole_ = whole_.slab(*axis_, std::exchange(uploaded_, 0), whole_.end(*axis_));
    if (turns || !axis_) axis_ = tiled;
    if (axis_) {
      const int64_t end = tile.end(*axis_);
      if (end <= uploaded_) return;
      const std::optional<Region> fresh = footprint(whole_.slab(*axis_, uploaded_, end), *strides_);
      if (fresh && (uploaded_ > 0 || turns || is_efficient(*fresh))) {
        add_transfers(uploads, route_, *fresh);
        uploaded_ = end;
        return;
      }
    }
    add_transfers(uploads, route_, {0, elements_, 1, elements_});
    complete_ = true;
  }

 private:
  [[nodiscard]] std::optional<size_t> axis_tiled_by(const Box& tile) const {
    for (size_t axis = 0; strides_ != nullptr && axis < strides_->size(); ++axis) {
      if ((*strides_)[axis] != 0 && tile.end(axis) < whole_.end(axis)) return axis;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_efficient(const Region& region) const {
    return region.rows == 1 || static_cast<size_t>(region.width) * route_.element_bytes >= shortest_row_bytes;
  }

  Route route_;
  int64_t elements_;
  Box whole_;                         ///< less what was uploaded along an earlier axis
  const Strides* strides_ = nullptr;  ///< null unless one operand reads each element of the value
  std::optional<size_t> axis_;
  int64_t uploaded_ = 0;
  bool complete_ = false;
};

// A large matrix that is already there is not cut up for the sake of a small vector.
bool moves_enough_to_overlap(const KernelGraph& graph, const Kernel& kernel, const KernelRoutes& routes,
                             size_t tile_bytes) {
  size_t bytes = routes.outputs[0].host != nullptr ? graph.values[kernel.outputs[0].value].bytes() : 0;
  for (const auto& [value, route] : routes.inputs)
    bytes += route.host != nullptr ? graph.values[value].bytes() : 0;
  return bytes >= tile_bytes;
}

}  // namespace

// A program's new result is usually memory that it has never touched. Faulting that in from many threads in
// the order of the copy is several times slower than giving each thread whole pages beforehand.
void add_first_touches(std::span<Stage> stages, const Route& output, size_t bytes) {
  if (output.host == nullptr || !output.layout.dense() || bytes < 2 * huge_page_bytes ||
      !looks_untouched(output.host, bytes)) {
    return;
  }
  size_t touched = 0;
  for (Stage& stage : stages) {
    const auto found = std::find_if(stage.downloads.rbegin(), stage.downloads.rend(),
                                    [&](const Transfer& each) { return each.route.host == output.host; });
    if (found == stage.downloads.rend()) continue;
    const Region& last = found->region;
    const auto end =
        static_cast<size_t>(last.offset + ((last.rows - 1) * last.pitch) + last.width) * output.element_bytes;
    if (end <= touched) continue;
    stage.untouched.emplace_back(output.host + touched, end - touched);
    touched = end;
  }
}

// After a failure, what is left must be a smaller call of the same routine.
bool comes_back_in_strips(const Kernel& kernel, const Output& output) {
  const std::optional<Operation::Tiling>& tiling = kernel.operation->tiling;
  return output.updates && tiling && tiling->pieces == Operation::Tiling::Pieces::whole_lines &&
         kernel.modes[0] == 'R';
}

std::vector<Stage> make_stages(const KernelGraph& graph, const Kernel& kernel, const KernelRoutes& routes,
                               const DeviceProfile* profile, const Limits& limits) {
  const Tuning tuning = profile != nullptr ? profile->tuning_for(kernel) : Tuning{};
  const size_t tile_bytes = tuning.tile_bytes;
  std::vector<InputStream> streams;
  for (const auto& [value, route] : routes.inputs) {
    if (route.host != nullptr) streams.emplace_back(graph, kernel, value, route);
  }
  std::vector<Binding> inputs;
  inputs.reserve(kernel.inputs.size());
  for (const Operand& input : kernel.inputs) inputs.push_back({routes.inputs.at(input.value).buffer, {}});

  std::vector<Binding> outputs;
  outputs.reserve(kernel.outputs.size());
  for (const Route& route : routes.outputs) outputs.push_back({route.buffer, {}});

  const bool has_tiles = kernel.may_be_tiled() && moves_enough_to_overlap(graph, kernel, routes, tile_bytes);
  std::vector<Stage> stages;
  const std::optional<Operation::Tiling>& tiling = kernel.operation->tiling;
  std::vector<Box> tiles = tiling && has_tiles ? tiling->tiles(graph, kernel, tile_bytes)
                                               : std::vector{Box::whole(kernel.extents)};
  const bool uploads_all = has_tiles && streams.size() == kernel.inputs.size();
  if (uploads_all && profile != nullptr && gains_from_slabs(*profile, graph, kernel))
    tiles = begun_with_slabs(kernel, std::move(tiles));
  const auto is_admitted = [&](const Box& tile) {
    return limits.admit(KernelCall(graph, kernel, tile, {}, {}).get());
  };
  if (limits.alignment_bytes != 0 && !std::ranges::all_of(tiles, is_admitted))
    tiles = {Box::whole(kernel.extents)};
  for (const Box& tile : tiles) {
    Stage& stage = stages.emplace_back();
    for (InputStream& stream : streams) stream.add_uploads(stage.uploads, tile);
    stage.kernel = std::make_unique<KernelCall>(graph, kernel, tile, inputs, outputs);
    stage.kernel->hint(tuning.shape);
    for (size_t i = 0; i < kernel.outputs.size(); ++i) {
      const Region region =
          output_region(kernel, kernel.outputs[i], graph.values[kernel.outputs[i].value].elements, tile);
      if (routes.updated[i].host != nullptr && kernel.starts_output(tile))
        add_transfers(stage.uploads, routes.updated[i], region);
      Route route = routes.outputs[i];
      route.moves_in_strips = comes_back_in_strips(kernel, kernel.outputs[i]);
      const bool is_report = kernel.reports && i + 1 == kernel.outputs.size();
      if (route.host != nullptr && (is_report ? &tile == &tiles.back() : kernel.finishes_output(tile)))
        add_transfers(stage.downloads, route, region);
    }
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i)
    add_first_touches(stages, routes.outputs[i], graph.values[kernel.outputs[i].value].bytes());
  return stages;
}

std::vector<Box> uncommitted_tiles(const Kernel& kernel, std::span<const Stage> stages, size_t committed) {
  const Box whole = Box::whole(kernel.extents);
  if (committed == 0) return {whole};
  std::vector<Box> tiles;
  size_t index = 0;
  for (const Stage& stage : stages) {
    for (const Transfer& download : stage.downloads) {
      if (index++ < committed) continue;
      const int64_t row = download.region.offset / kernel.extents[1];
      const int64_t column = download.region.offset % kernel.extents[1];
      tiles.push_back(
          whole.slab(0, row, row + download.region.rows).slab(1, column, column + download.region.width));
    }
  }
  return tiles;
}

}  // namespace shunt
