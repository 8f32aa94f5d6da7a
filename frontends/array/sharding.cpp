#include "runtime/evaluate/sharding.hpp"

#include <shunt/sharding.hpp>

#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt {

Array shard(const Array& x, int64_t axis, const std::string& devices) {
  Array sharded = ArrayAccess::wrap_lazily(
      in_shards(Runtime::instance(), unwrap(x), axis_index("shard", axis, x.shape()), devices));
  // With too few devices nothing has run, but the program is just as free to change what `x` borrows.
  eval(sharded);
  return sharded;
}

std::optional<Sharding> sharding_of(const Array& x) {
  const std::shared_ptr<Storage> storage = unwrap(x).node->state().storage;
  const std::shared_ptr<const Storage::Shards> shards = storage ? storage->shards() : nullptr;
  if (!shards || !shards->are_in_place()) return std::nullopt;
  Sharding sharding;
  for (const Device* device : shards->group) sharding.devices.push_back(device->id());
  for (size_t axis = 0; axis < x.shape().size(); ++axis) {
    if (shard_spec_for(x.shape(), axis, std::ssize(shards->group)) == shards->sharding) sharding.axis = axis;
  }
  return sharding;
}

}  // namespace shunt
