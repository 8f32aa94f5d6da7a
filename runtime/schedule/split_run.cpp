#include "runtime/schedule/split_run.hpp"

#include <bit>

#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/scheduler.hpp"

namespace shunt {

SplitRun::SplitRun(RunContext context, const KernelGraph& graph, const Kernel& kernel,
                   std::span<const std::shared_ptr<Storage>> storages, std::span<const HostCopy> outputs)
    : context_(std::move(context)),
      graph_(graph),
      kernel_(kernel),
      split_axis_(split_axis_of(graph, kernel).value_or(SplitAxis{})),
      storages_(storages),
      outputs_(outputs) {
  context_.result_check = nullptr;
  context_.learns = false;  // the devices slow each other down
}

SplitRun::Piece SplitRun::piece_for(Chunks::Range range, const Device& device) const {
  Part part = part_of(graph_, kernel_, split_axis_, range.begin, range.end,
                      [&](size_t value) { return device.on_host() || storages_[value]->copy_on(device); });
  Piece piece{range, &device, std::move(part.graph)};
  const Kernel& kernel = piece.graph.kernels.front();
  kernel.for_each_read([&](size_t index) {
    const auto& [origin, window] = part.origins[index];
    Value& value = piece.graph.values[index];
    value.storage = window ? Storage::on_host(window_onto(storages_[origin]->host_copy().value_or(HostCopy{}),
                                                          *window, value.dtype))
                           : storages_[origin];
  });
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const size_t index = kernel.outputs[i].value;
    const Value& value = piece.graph.values[index];
    const std::optional<Region>& window = part.origins[index].window;
    piece.outputs[index] =
        window ? window_onto(outputs_[i], *window, value.dtype) : HostCopy::allocate(value.bytes());
  }
  return piece;
}

void SplitRun::work(size_t worker, Device& device, Chunks& chunks) {
  WorkShares unused;
  RunContext context = context_;
  context.work_shares = &unused;
  const auto room = static_cast<double>(context.options.memory_limit.of(device.memory_bytes()));
  std::unique_lock lock(mutex_);
  while (const std::optional<Chunks::Range> range = chunks.next(worker, stopwatch_.elapsed())) {
    Piece& piece = pieces_.emplace_back(piece_for(*range, device));
    lock.unlock();
    const Kernel& kernel = piece.graph.kernels.front();
    const bool streams = !device.on_host() && bytes_to_run_whole(piece.graph, kernel) > room;
    try {
      GraphValues values(context, piece.graph, piece.outputs);
      piece.leftover = KernelRunner(context, values).attempt(kernel, {&device, true, {}, streams});
    } catch (const std::exception&) {
      // The host had no memory to begin it with. Other parts are written, so the call cannot be made again.
      piece.leftover = {{Box::whole(kernel.extents)}};
    }
    if (!piece.leftover) piece.graph.values.clear();  // which frees its windows on the device
    lock.lock();
    if (piece.leftover) return chunks.give_up(worker);
  }
}

void SplitRun::finish_on_fallback(Piece& piece, WorkShares& work_shares) {
  if (piece.leftover) {
    WorkShares unused;
    RunContext context = context_;
    context.work_shares = &unused;
    context.cores = 0;
    GraphValues values(context, piece.graph, piece.outputs);
    KernelRunner(context, values).run_on_fallback(piece.graph.kernels.front(), piece.leftover->tiles, {});
    went_as_placed_ = false;
  }
  work_shares.add(piece.leftover ? context_.fallback : *piece.device,
                  static_cast<double>(piece.range.end - piece.range.begin));
}

WorkShares SplitRun::run(const PlacedStep& step) {
  // The planner lists the fallback device first, and a program's own BLAS must be called from the program's
  // thread.
  const std::vector<PlacedStep::Share>& shares = step.shares;
  std::vector<double> fractions(shares.size());
  std::ranges::transform(shares, fractions.begin(), &PlacedStep::Share::fraction);
  const int64_t extent = kernel_.extents[split_axis_.axis];
  const auto finest = static_cast<int64_t>(std::bit_floor(static_cast<size_t>(extent) / (2 * shares.size())));
  constexpr double parts_to_rebalance = 8;
  const bool is_fixed =
      context_.options.reproducible ||
      most_parts_of(graph_, kernel_, split_axis_) < parts_to_rebalance * static_cast<double>(shares.size());
  const bool is_measured =
      std::ranges::all_of(shares, [](const auto& share) { return share.device->profile() != nullptr; });
  using enum Chunks::Shares;
  Chunks chunks(extent, std::max(split_axis_.shortest, std::min(split_axis_.alignment, finest)), fractions,
                step.modelled_seconds,
                is_fixed      ? fixed
                : is_measured ? measured
                              : guessed);
  {
    const bool has_the_host = std::ranges::any_of(shares, &Device::on_host, &PlacedStep::Share::device);
    const CoreShares cores(has_the_host ? step.staging_cores : 0);
    if (context_.cores == 0) context_.cores = cores.computing;
    Scheduler scheduler;
    for (size_t index = 0; index < shares.size(); ++index)
      scheduler.add({shares[index].device}, {}, [&, index] { work(index, *shares[index].device, chunks); });
    scheduler.run();
  }
  if (const std::optional<Chunks::Range> rest = chunks.rest()) {
    Piece& piece = pieces_.emplace_back(piece_for(*rest, context_.fallback));
    piece.leftover = {{Box::whole(piece.graph.kernels.front().extents)}};
  }
  pieces_.sort([](const Piece& a, const Piece& b) { return a.range.begin < b.range.begin; });
  WorkShares work_shares;
  for (Piece& piece : pieces_) finish_on_fallback(piece, work_shares);
  merge();
  return work_shares;
}

void SplitRun::merge() {
  std::vector<PartialResult> partials;
  partials.reserve(pieces_.size());
  for (const Piece& piece : pieces_) {
    PartialResult& partial = partials.emplace_back(PartialResult{piece.range.begin});
    for (const Output& output : piece.graph.kernels.front().outputs)
      partial.outputs.push_back(piece.outputs.at(output.value).data);
  }
  raised_flags_ = merge_results(graph_, kernel_, split_axis_.merge, partials, outputs_, context_.fallback);
}

}  // namespace shunt
