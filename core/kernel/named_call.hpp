#pragma once

#include "core/kernel/kernel.hpp"

namespace shunt {

/// A named operation in a graph, shared by the nodes of its outputs.
struct NamedCall {
  struct Result {
    DType dtype;
    int64_t elements;
    std::shared_ptr<const Check> check;
    std::weak_ptr<Node> node;  ///< so that one run serves every output that is still held
  };

  /// Each input's `value`, and each output's `updates`, is an index into the inputs of those nodes.
  Kernel kernel;
  std::vector<Result> results;
};

}  // namespace shunt
