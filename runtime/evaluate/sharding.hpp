#pragma once

#include "core/expressions/expressions.hpp"
#include "runtime/evaluate/runtime.hpp"

namespace shunt {

/// See shunt::shard. The axis is valid.
Expression in_shards(Runtime& runtime, const Expression& x, size_t axis, const std::string& devices);

/// The sharding that gives each of so many a block of the axis.
ShardSpec shard_spec_for(const Shape& shape, size_t axis, int64_t ranks);

}  // namespace shunt
