#include "runtime/schedule/sharded_run.hpp"

#include "core/partition/blocks.hpp"
#include "core/partition/ring_products.hpp"
#include "runtime/os/at_once.hpp"
#include "runtime/schedule/merges.hpp"

namespace shunt {
namespace {

template <class Visitor>
void for_each_part(const RankWork& work, const Visitor& visit) {
  std::ranges::for_each(work.stages, visit);
  std::ranges::for_each(work.sums, visit);
}

}  // namespace

ShardedRun::ShardedRun(const RunContext& context, const KernelGraph& graph, const Kernel& kernel,
                       std::span<std::shared_ptr<Storage>> storages, std::span<Device* const> group)
    : context_(context),
      graph_(graph),
      kernel_(kernel),
      storages_(storages),
      group_(group),
      mover_(context.options, context.recorder) {
  if (std::ranges::any_of(group, &Device::lost)) return;
  std::vector<Input> sharded;
  std::vector<ShardSpec> shardings;
  shardings.reserve(kernel.inputs.size());
  for (const Operand& operand : kernel.inputs)
    shardings.push_back(sharded.emplace_back(in_shards(operand.value)).sharding);
  std::optional<ShardedLayout> found = sharded_layout_of(graph, kernel, shardings, std::ssize(group));
  if (!found) return;
  layout_ = std::move(*found);
  std::vector<bool> is_shard;
  for (size_t i = 0; i < shardings.size(); ++i) {
    const ShardSpec wanted = layout_.inputs[i];
    Input input =
        wanted && wanted == shardings[i] ? std::move(sharded[i]) : find(kernel.inputs[i].value, wanted);
    is_shard.push_back(static_cast<bool>(input.sharding));
    const auto same = std::ranges::find_if(inputs_, [&](const Input& other) {
      return other.value == input.value && other.sharding == input.sharding;
    });
    input_of_.push_back(static_cast<size_t>(same - inputs_.begin()));
    if (same == inputs_.end()) inputs_.push_back(std::move(input));
  }
  for (int64_t rank = 0; rank < std::ssize(group); ++rank)
    work_.emplace_back(graph, kernel, layout_, is_shard, std::ssize(group), rank);
}

/// With no sharding, unless the group has all its shards.
auto ShardedRun::in_shards(size_t value) const -> Input {
  const std::shared_ptr<const Storage::Shards> shards = storages_[value]->shards();
  if (!shards || !std::ranges::equal(shards->group, group_)) return {value};
  Input input{value, shards->sharding};
  for (size_t rank = 0; rank < group_.size(); ++rank)
    input.blocks.push_back(shards->parts[rank]->copy_on(*group_[rank]));
  return input.is_missing() ? Input{value} : input;
}

// Over peer links each rank gets the whole value, so one that is on the host, or would not fit,
// goes up in shards instead.
auto ShardedRun::find(size_t value, ShardSpec wanted) const -> Input {
  const Storage& storage = *storages_[value];
  Input input{value};
  for (const Device* device : group_) input.blocks.push_back(storage.copy_on(*device));
  if (!input.is_missing()) return input;
  const auto has_room_for_all = [&](const Device* device) {
    const size_t with_a_result = graph_.values[value].bytes() / group_.size() * (group_.size() + 1);
    return device->pool().bytes_in_use() + with_a_result <
           context_.options.memory_limit.of(device->memory_bytes());
  };
  bool comes_by_peers = !wanted || (!storage.host_copy() && std::ranges::all_of(group_, has_room_for_all));
  for (size_t rank = 0; rank < group_.size() && comes_by_peers; ++rank) {
    const auto& pieces = input.pieces.emplace_back(
        input.blocks[rank] ? std::vector<Mover::Piece>{}
                           : Mover::pieces_for(*group_[rank], storage, graph_.values[value].bytes()));
    comes_by_peers = input.blocks[rank] || !pieces.empty();
  }
  if (comes_by_peers) return input;
  return {value, wanted, wanted ? Blocks(group_.size()) : input.blocks};
}

bool ShardedRun::is_possible() const {
  bool is_supported = !work_.empty();
  for (size_t rank = 0; rank < work_.size(); ++rank) {
    const Device& device = *group_[rank];
    for_each_part(work_[rank], [&](const KernelGraph& part) {
      const Kernel& form = device.form_of(part, part.kernels.front());
      is_supported = is_supported && device.supports(part, form) && suits_whole(part, form, device.limits());
    });
  }
  return is_supported;
}

void ShardedRun::on_each_rank(const std::function<void(size_t rank)>& task, DeviceRing* ring) const {
  std::mutex mutex;
  std::vector<RankError> failures;
  const auto guarded = [&](size_t rank) {
    try {
      return task(rank);
    } catch (const DeviceRing::Abandoned&) {
      return;
    } catch (const std::exception& failure) {
      const auto* anothers = dynamic_cast<const RankError*>(&failure);
      const auto* its_own = dynamic_cast<const DeviceError*>(&failure);
      const std::lock_guard lock(mutex);
      failures.push_back(
          anothers != nullptr
              ? *anothers
              : RankError(its_own != nullptr ? *its_own : DeviceError(SHUNT_OUT_OF_MEMORY, failure.what()),
                          *group_[rank]));
    }
    if (ring != nullptr) ring->abandon();
  };
  if (!run_at_once(group_.size(), guarded)) {
    failures.emplace_back(DeviceError(SHUNT_OUT_OF_MEMORY, "the host could not make a thread for it"),
                          *group_.front());
  }
  for (const RankError& failure : failures) {
    if (failure.device->lost()) continue;
    failure.device->note_failure(failure, &kernel_);
    context_.recorder.add_failover(kernel_, *failure.device, failure);
  }
  if (!failures.empty()) throw RankError(failures.front());
}

void ShardedRun::prepare() {
  const auto prepare_rank = [&](size_t rank, bool may_be_slow) {
    Device& device = *group_[rank];
    bool is_ready = true;
    for_each_part(work_[rank], [&](const KernelGraph& part) {
      const shunt_readiness readiness =
          device.prepare(part, device.form_of(part, part.kernels.front()), may_be_slow);
      if (readiness == SHUNT_JUST_COMPILED) context_.recorder.add_to_device(device, {.kernels_compiled = 1});
      is_ready = is_ready && readiness != SHUNT_NOT_READY;
    });
    return is_ready;
  };
  // Threads are made only if there is something to compile, or a failure to put down to its device.
  bool all_are_ready = true;
  try {
    for (size_t rank = 0; rank < group_.size(); ++rank)
      all_are_ready = all_are_ready && prepare_rank(rank, false);
  } catch (const DeviceError&) {
    all_are_ready = false;
  }
  if (!all_are_ready) on_each_rank([&](size_t rank) { prepare_rank(rank, true); });
}

void ShardedRun::fetch_for(size_t rank, Input& input) const {
  const Value& value = graph_.values[input.value];
  Device& device = *group_[rank];
  Pool::Block& block = input.blocks[rank];
  if (block) return;
  if (!input.host) {
    block = mover_.gather(device, input.pieces[rank], value.bytes());
    return;
  }
  const Region region =
      input.sharding ? input.sharding.region(value.elements, std::ssize(group_), static_cast<int64_t>(rank))
                     : Region{0, value.elements};
  block = mover_.upload(device, window_onto(*input.host, region, value.dtype),
                        {value.dtype, region.width * region.rows});
}

void ShardedRun::fetch(const std::function<HostCopy(size_t value)>& on_host) {
  for (Input& input : inputs_) {
    if (input.is_missing() && input.pieces.empty()) input.host = on_host(input.value);
  }
  if (std::ranges::any_of(inputs_, &Input::is_missing)) {
    on_each_rank([&](size_t rank) {
      for (Input& input : inputs_) fetch_for(rank, input);
    });
  }
  for (Input& input : inputs_) {
    input.pieces.clear();
    keep(input);
  }
}

void ShardedRun::keep(const Input& input) {
  const std::shared_ptr<Storage>& storage = storages_[input.value];
  const size_t bytes = graph_.values[input.value].bytes();
  const std::shared_ptr<const Storage::Shards> shards = storage->shards();
  if (input.sharding && input.host) {
    // What is only being copied into shards would be there twice.
    if (!graph_.values[kernel_.outputs[0].value].wanted_sharding && !(shards && shards->are_in_place()))
      keep_shards(input.value, input.sharding, input.blocks, input.host);
    return;
  }
  for (size_t rank = 0; rank < group_.size(); ++rank) {
    if (!input.sharding) {
      storage->add({group_[rank], input.blocks[rank]});
      group_[rank]->residents().note_use(storage, bytes);
    } else if (shards && std::ranges::equal(shards->group, group_)) {
      const Region region = shards->bytes_of_part(bytes, rank);
      group_[rank]->residents().note_use(shards->parts[rank],
                                         static_cast<size_t>(region.width * region.rows));
    }
  }
}

// With its window onto the host's copy, a part costs nothing to evict.
void ShardedRun::keep_shards(size_t value, ShardSpec sharding, const Blocks& blocks,
                             const std::optional<HostCopy>& host) {
  const size_t bytes = graph_.values[value].bytes();
  auto shards = std::make_shared<Storage::Shards>(
      Storage::Shards{sharding, bytes_of(graph_.values[value].dtype), {group_.begin(), group_.end()}});
  for (size_t rank = 0; rank < group_.size(); ++rank) {
    const Region region = shards->bytes_of_part(bytes, rank);
    const std::shared_ptr<Storage>& part = shards->parts.emplace_back(std::make_shared<Storage>());
    if (host) part->add(window_onto(*host, region, boolean));
    part->add({group_[rank], blocks[rank]});
    group_[rank]->residents().note_use(part, static_cast<size_t>(region.width * region.rows));
    group_[rank]->residents().note_use(storages_[value], bytes);
  }
  storages_[value]->set(std::move(shards));
}

Pool::Block ShardedRun::allocate(size_t rank, const Value& value) const {
  Pool::Block block = mover_.allocate(*group_[rank], value.bytes());
  context_.recorder.add_to_device(*group_[rank], {.bytes_in_use = group_[rank]->pool().bytes_in_use()});
  return block;
}

/// There is a block for each of the part's values.
void ShardedRun::launch(size_t rank, const KernelGraph& part, const Blocks& blocks) const {
  Device& device = *group_[rank];
  const Kernel& form = device.form_of(part, part.kernels.front());
  KernelRoutes routes{.updated = std::vector<Route>(form.outputs.size())};
  const auto route_of = [&](size_t value) { return route_between({}, blocks[value], part.values[value]); };
  for (const Operand& input : form.inputs) routes.inputs[input.value] = route_of(input.value);
  for (const Output& output : form.outputs) routes.outputs.push_back(route_of(output.value));
  size_t committed = 0;
  device.run_stages(make_stages(part, form, routes, device.profile().get()), committed, form.name());
}

/// Gives a block for each output.
auto ShardedRun::run_rank(size_t rank, DeviceRing& ring) const -> Blocks {
  using Block = DeviceRing::Block;
  const std::vector<KernelGraph>& stages = work_[rank].stages;
  Blocks blocks;
  for (const size_t input : input_of_) blocks.push_back(inputs_[input].blocks[rank]);
  DeviceRing::Rank on_the_ring(ring, rank);
  if (layout_.schedule == Schedule::reduce_scatter) {
    const auto run = [&](const KernelGraph& part, const Pool::Block& first, const Pool::Block& second) {
      Block result{allocate(rank, part.values.back()), part.values.back().bytes()};
      launch(rank, part, {first, second, result.memory});
      return result;
    };
    const auto multiply = [&](int index) {
      return run(stages[static_cast<size_t>(index)], blocks[0], blocks[1]);
    };
    const auto add = [&](const Block& sum, const Block& term, int index) {
      return run(work_[rank].sums[static_cast<size_t>(index)], sum.memory, term.memory);
    };
    return {product_reduce_scatter(on_the_ring, multiply, add).memory};
  }
  for (const Value& output : std::span(stages.front().values).subspan(blocks.size()))
    blocks.push_back(allocate(rank, output));
  if (layout_.schedule == Schedule::local) {
    launch(rank, stages.front(), blocks);
  } else {
    all_gather_product(
        on_the_ring, Block{blocks[1], stages[rank].values[1].bytes()}, [&](const Block& rows, int index) {
          launch(rank, stages[static_cast<size_t>(index)], {blocks[0], rows.memory, blocks[2]});
        });
  }
  return {blocks.begin() + std::ssize(input_of_), blocks.end()};
}

HostCopy ShardedRun::download_output(size_t rank, const Pool::Block& block, const Value& value) const {
  HostCopy copy = HostCopy::allocate(value.bytes());
  Stage stage;
  add_transfers(stage.downloads, route_between(copy, block, value), {0, value.elements, 1, value.elements});
  group_[rank]->run_stage(stage);
  context_.recorder.add_to_device(*group_[rank], {.bytes_out = value.bytes()});
  return copy;
}

void ShardedRun::compute() {
  const size_t count = kernel_.outputs.size();
  const auto value_of = [&](size_t output) -> const Value& {
    return graph_.values[kernel_.outputs[output].value];
  };
  std::vector<Blocks> blocks(count, Blocks(group_.size()));
  std::vector<std::vector<HostCopy>> unmerged(group_.size(), std::vector<HostCopy>(count));
  DeviceRing ring(group_, mover_);
  const auto work = [&](size_t rank) {
    const Blocks outputs = run_rank(rank, ring);
    for (size_t i = 0; i < count; ++i) {
      blocks[i][rank] = outputs[i];
      if (!layout_.outputs[i]) unmerged[rank][i] = download_output(rank, outputs[i], value_of(i));
    }
  };
  on_each_rank(work, &ring);

  std::vector<PartialResult> partials;
  for (size_t rank = 0; rank < group_.size(); ++rank) {
    PartialResult& partial = partials.emplace_back(PartialResult{work_[rank].own.begin});
    for (const HostCopy& copy : unmerged[rank]) partial.outputs.push_back(copy.data);
  }
  std::vector<HostCopy> merged(count);
  for (size_t i = 0; i < count; ++i) {
    if (!layout_.outputs[i]) merged[i] = HostCopy::allocate(value_of(i).bytes());
  }
  merge_results(graph_, kernel_, layout_.merge, partials, merged, context_.fallback);
  for (size_t i = 0; i < count; ++i) {
    const size_t value = kernel_.outputs[i].value;
    storages_[value] = merged[i].owner ? Storage::on_host(merged[i]) : std::make_shared<Storage>();
    if (layout_.outputs[i]) keep_shards(value, layout_.outputs[i], blocks[i], std::nullopt);
  }
}

}  // namespace shunt
