#pragma once

#include "core/graph/node.hpp"
#include "core/program/body.hpp"

namespace shunt {

/// A traced body in a graph. Its node's inputs are the body's inputs, each a constant or with as many
/// elements as the node, and then its tables.
struct MapCall {
  Body body;
  size_t input_count = 0;
  std::vector<shunt_scalar> scalars;
  std::shared_ptr<const Check> report;       ///< null if the body has none
  std::vector<std::weak_ptr<Node>> results;  ///< so that one run serves every result that is still held

  // These follow from the body.
  double element_flops = 0;
  bool is_costly =
      false;  ///< it loops or draws, so that reading its results is far cheaper than repeating it
  bool has_rows = false;
};

}  // namespace shunt
