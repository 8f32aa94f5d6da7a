#include "runtime/evaluate/sharding.hpp"

#include <fmt/core.h>

#include "core/types/shape.hpp"
#include "runtime/inventory/selection.hpp"

namespace shunt {
namespace {

std::vector<Device*> group_for(Runtime& runtime, const std::string& devices) {
  const ReadWriteLock::Reader reader = runtime.keep_devices();
  Inventory& inventory = runtime.inventory();
  const std::shared_ptr<const Options> settings = runtime.options();
  Options options = *settings;
  if (const DeviceList named = parse_device_list("shard", devices); !named.empty()) options.force = named;
  check_device_lists(inventory, options);
  const process::DeviceWork work;
  if (!work) return {};
  // The planner gives no work to a device that it has no figures for.
  if (settings->force.empty()) runtime.calibrator().complete(options);
  std::vector<Device*> group = usable_devices(inventory, options);
  if (options.force.empty()) return like_devices(group);
  std::erase_if(group, [&](const Device* device) {
    return device->on_host() || !options.force.names(device->plugin_name(), device->index());
  });
  return group;
}

class ForcedOn {
 public:
  explicit ForcedOn(const std::vector<Device*>& group) : outer_(Runtime::force_on_this_thread(&list_)) {
    for (const Device* device : group) list_.patterns.push_back({device->plugin_name(), device->index()});
  }
  ForcedOn(const ForcedOn&) = delete;
  ForcedOn& operator=(const ForcedOn&) = delete;
  ~ForcedOn() { Runtime::force_on_this_thread(outer_); }

 private:
  DeviceList list_{"shard"};
  const DeviceList* outer_;
};

}  // namespace

ShardSpec shard_spec_for(const Shape& shape, size_t axis, int64_t ranks) {
  return ShardSpec::of(dense_strides(shape)[axis], shape[axis], ranks);
}

Expression in_shards(Runtime& runtime, const Expression& x, size_t axis, const std::string& devices) {
  std::vector<Device*> group = group_for(runtime, devices);
  // A program that is written for a few devices must not fail on a machine with more.
  if (std::ssize(group) > x.shape[axis]) group.resize(static_cast<size_t>(x.shape[axis]));
  if (group.size() < 2 || x.node->elements() == 0) return x;
  const ShardSpec sharding = shard_spec_for(x.shape, axis, std::ssize(group));
  const std::shared_ptr<Storage> storage = x.node->state().storage;
  const std::shared_ptr<const Storage::Shards> shards = storage ? storage->shards() : nullptr;
  if (shards && shards->sharding == sharding && shards->group == group && shards->are_in_place()) return x;
  // A node of its own, because others may be reading the old one where it lies.
  const Expression copy = expression::make(x.dtype(), {x.node->elements()}, node_kind::View{{{1}}}, {x.node});
  const ForcedOn forced(group);
  runtime.arrays().evaluate_in_shards(copy.node, sharding);
  return {copy.node, x.shape};
}

}  // namespace shunt
