#pragma once

#include "core/graph/node.hpp"

namespace shunt {

/// Whether so much lies uncomputed behind a new node that it should be computed now. This is what bounds the
/// memory of a loop that never asks for a result.
bool needs_flush(const NodePtr& node);

}  // namespace shunt
