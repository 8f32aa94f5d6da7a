#include "runtime/schedule/tiled_run.hpp"

#include "core/partition/factor_tiles.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/scheduler.hpp"

namespace shunt {
namespace {

template <size_t Bytes>
void exchange_rows(std::byte* column, std::span<const int64_t> pivots, int64_t first) {
  auto* elements = reinterpret_cast<std::array<std::byte, Bytes>*>(column);
  for (int64_t row = first; const int64_t pivot : pivots) std::swap(elements[row++], elements[pivot - 1]);
}

class Factoring {
 public:
  Factoring(const Kernel& kernel, std::span<const HostCopy> outputs, const RunTile& run)
      : outputs_(outputs), run_(run), element_bytes_(bytes_of(kernel.dtype)), rows_(kernel.extents[axis_m]) {
    info() = 0;
  }

  [[nodiscard]] int32_t& info() const { return *reinterpret_cast<int32_t*>(outputs_.back().data); }

  void operator()(const tiles::Update& update) const {
    KernelGraph graph = graph_of(update.call);
    const Kernel& kernel = graph.kernels.front();
    for (size_t i = 0; i < kernel.inputs.size(); ++i) {
      graph.values[kernel.inputs[i].value].storage =
          Storage::on_host(window(kernel, kernel.inputs[i], update.corners[i]));
    }
    run_(graph, in_place(graph, update.corners.back()), false);
  }

  void operator()(const tiles::Panel& panel) const {
    KernelGraph graph = graph_of(panel.call);
    const std::vector<Output>& outputs = graph.kernels.front().outputs;
    Destinations destinations = in_place(graph, {panel.first, panel.first});
    const bool has_pivots = outputs.size() == 3;
    if (has_pivots) destinations[outputs[1].value] = HostCopy::of_user(pivots() + panel.first);
    destinations[outputs.back().value] = HostCopy::of_user(&info());
    run_(graph, std::move(destinations), true);
    for (int64_t i = 0; i < panel.call.k && has_pivots; ++i) pivots()[panel.first + i] += panel.first;
    if (info() > 0) info() += static_cast<int32_t>(panel.first);
  }

  void operator()(const tiles::Exchange& exchange) const {
    const std::span<const int64_t> rows(pivots() + exchange.first_pivot,
                                        static_cast<size_t>(exchange.pivots));
    const auto in_column =
        std::array{exchange_rows<4>, exchange_rows<8>, exchange_rows<16>}.at(element_bytes_ / 8);
    constexpr int64_t columns_in_part = 8;
    run_on_copy_threads(
        static_cast<size_t>((exchange.columns + columns_in_part - 1) / columns_in_part), [&](size_t part) {
          const int64_t first = static_cast<int64_t>(part) * columns_in_part;
          for (int64_t column = first; column < std::min(exchange.columns, first + columns_in_part); ++column)
            in_column(address_of(exchange.corner.moved(0, column)), rows, exchange.first_pivot);
        });
  }

 private:
  [[nodiscard]] int64_t* pivots() const { return reinterpret_cast<int64_t*>(outputs_[1].data); }

  [[nodiscard]] std::byte* address_of(tiles::Corner corner) const {
    const HostCopy& matrix = outputs_[corner.in_sides ? outputs_.size() - 2 : 0];
    return matrix.data + (static_cast<size_t>(corner.row + (corner.column * rows_)) * element_bytes_);
  }

  [[nodiscard]] HostCopy window(const Kernel& kernel, const Operand& operand, tiles::Corner corner) const {
    return HostCopy::of_user(address_of(corner), {kernel.extents[operand.axes[0]], rows_});
  }

  /// Makes the tile both the old value and the destination of the first output.
  Destinations in_place(KernelGraph& graph, tiles::Corner corner) const {
    const Output& output = graph.kernels.front().outputs.front();
    const HostCopy tile = window(graph.kernels.front(), output, corner);
    graph.values[output.updates.value_or(0)].storage = Storage::on_host(tile);
    return {{output.value, tile}};
  }

  std::span<const HostCopy> outputs_;
  const RunTile& run_;
  size_t element_bytes_;
  int64_t rows_;
};

}  // namespace

void factor_in_tiles(const Kernel& kernel, std::span<const HostCopy> outputs, bool looks_ahead,
                     const RunTile& run) {
  const Factoring factoring(kernel, outputs, run);
  const std::vector<tiles::Task> tasks = tiles::tasks_of(kernel, looks_ahead);
  const std::array<char, 2> chains{};
  std::atomic<bool> has_failed = false;
  Scheduler scheduler;
  for (const tiles::Task& task : tasks) {
    SmallVector<size_t, 3> waits_for;
    if (task.waits_for) waits_for.push_back(*task.waits_for);
    scheduler.add({&chains.at(task.is_deferred ? 1 : 0)}, waits_for, [&] {
      if (has_failed) return;
      std::visit(factoring, task.work);
      if (!task.is_deferred) has_failed = factoring.info() != 0;
    });
  }
  scheduler.run();
}

}  // namespace shunt
