#include "runtime/transfer/streaming.hpp"

#include <algorithm>

#include "core/operations/operations.hpp"

namespace shunt {
namespace {

/// An operand's one or two buffers, which hold its regions in turn.
class Window {
 public:
  /// There is a region for each block.
  Window(const Blocking& blocking, const Route& route, std::vector<Region> regions)
      : blocking_(&blocking), route_(route), regions_(std::move(regions)) {}

  void allocate(int copies, std::vector<Pool::Block>& owner,
                const std::function<Pool::Block(size_t)>& source) {
    int64_t elements = 0;
    for (const Region& region : regions_) elements = std::max(elements, pitch_of(region) * region.rows);
    for (int copy = 0; copy < copies; ++copy) {
      owner.push_back(source(static_cast<size_t>(elements) * route_.element_bytes));
      buffers_.push_back({static_cast<shunt_buffer*>(owner.back().get())});
    }
  }

  [[nodiscard]] const Region& region_at(size_t block) const { return regions_[block]; }
  [[nodiscard]] bool is_new_at(size_t block) const {
    return block == 0 || regions_[block] != regions_[block - 1];
  }
  [[nodiscard]] bool ends_at(size_t block) const {
    return block + 1 == regions_.size() || is_new_at(block + 1);
  }

  /// Makes the stage wait for the buffer, if it is to hold another region.
  Route move_to(size_t block, Stage& stage) {
    if (is_new_at(block)) {
      current_ = (current_ + 1) % buffers_.size();
      stage.after = std::max(stage.after, buffers_[current_].free_after);
    }
    buffers_[current_].free_after = block + 1;
    const Region& region = regions_[block];
    route_.buffer = buffers_[current_].memory;
    route_.origin = region.offset;
    route_.device_layout = region.rows > 1 ? Layout{region.pitch, pitch_of(region)} : Layout{};
    return route_;
  }

 private:
  struct Buffer {
    shunt_buffer* memory;
    size_t free_after = 0;
  };

  [[nodiscard]] int64_t pitch_of(const Region& region) const {
    return blocking_->pitch_of(region, route_.element_bytes);
  }

  const Blocking* blocking_;
  Route route_;
  std::vector<Region> regions_;
  std::vector<Buffer> buffers_;
  size_t current_ = 0;
};

Binding binding_of(const Route& route) { return {route.buffer, route.device_layout, route.origin}; }

template <class RegionOf>
std::vector<Region> regions_of(const std::vector<Box>& blocks, const RegionOf& region_of) {
  std::vector<Region> regions(blocks.size());
  std::ranges::transform(blocks, regions.begin(), region_of);
  return regions;
}

}  // namespace

Stream::Stream(const KernelGraph& graph, const Kernel& kernel, const Blocking& blocking,
               const KernelRoutes& routes, const std::function<Pool::Block(size_t bytes)>& allocate) {
  const std::vector<Box> blocks = blocking.blocks(kernel);
  std::vector<Window> reads;
  std::vector<size_t> read_by_input;
  std::map<size_t, size_t> whole_reads;  // by value
  for (const Operand& input : kernel.inputs) {
    const bool moves = blocking.is_padded || blocking.moves(kernel, input);
    read_by_input.push_back(moves ? reads.size()
                                  : whole_reads.try_emplace(input.value, reads.size()).first->second);
    if (read_by_input.back() < reads.size()) continue;
    const int64_t elements = graph.values[input.value].elements;
    reads.emplace_back(blocking, routes.inputs.at(input.value), regions_of(blocks, [&](const Box& block) {
                         return moves ? blocking.region_of(kernel, input, block)
                                      : Region{0, elements, 1, elements};
                       }));
    reads.back().allocate(blocking.buffers_for_input(kernel, input), buffers, allocate);
  }
  std::vector<Window> writes;
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const Output& output = kernel.outputs[i];
    writes.emplace_back(blocking, routes.outputs[i], regions_of(blocks, [&](const Box& block) {
                          return output_region(kernel, output, graph.values[output.value].elements, block);
                        }));
    writes.back().allocate(blocking.moves(kernel, output) ? 2 : 1, buffers, allocate);
  }

  for (size_t block = 0; block < blocks.size(); ++block) {
    Stage& stage = stages.emplace_back();
    std::vector<Binding> read;
    for (Window& window : reads) {
      const Route route = window.move_to(block, stage);
      if (window.is_new_at(block)) add_transfers(stage.uploads, route, window.region_at(block));
      read.push_back(binding_of(route));
    }
    std::vector<Binding> inputs;
    inputs.reserve(read_by_input.size());
    for (const size_t window : read_by_input) inputs.push_back(read[window]);
    std::vector<Binding> outputs;
    for (size_t i = 0; i < writes.size(); ++i) {
      Route route = writes[i].move_to(block, stage);
      outputs.push_back(binding_of(route));
      if (Route old = routes.updated[i]; old.host != nullptr && writes[i].is_new_at(block)) {
        old.buffer = route.buffer;
        old.device_layout = route.device_layout;
        old.origin = route.origin;
        add_transfers(stage.uploads, old, writes[i].region_at(block));
      }
      route.moves_in_strips = comes_back_in_strips(kernel, kernel.outputs[i]);
      if (writes[i].ends_at(block)) add_transfers(stage.downloads, route, writes[i].region_at(block));
    }
    stage.kernel = std::make_unique<KernelCall>(graph, kernel, blocks[block], inputs, outputs);
  }
  for (size_t i = 0; i < writes.size(); ++i)
    add_first_touches(stages, routes.outputs[i], graph.values[kernel.outputs[i].value].bytes());
}

}  // namespace shunt
