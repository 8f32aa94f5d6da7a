#pragma once

#include <memory>
#include <mutex>
#include <shunt/dtype.hpp>
#include <variant>
#include <vector>

#include "core/strides.hpp"

namespace shunt {

/// Where a computed value lies. The runtime defines it.
class Storage;

namespace recipe {

/// Comes from the user.
struct Data {};
struct Constant {
  shunt_scalar value;
};
/// Its inputs have as many elements as the node.
struct Elementwise {
  shunt_opcode opcode;
};
/// Reads its input through one stride for each axis of the node.
struct View {
  Strides strides;
};
/// Reads its input through `strides` over the node's axes followed by `reduced`.
struct Reduce {
  shunt_reduction reduction;
  Shape reduced;
  Strides strides;
};
/// inputs[0] x inputs[1]
struct Gemm {
  int64_t inner;
};

}  // namespace recipe

using Recipe = std::variant<recipe::Data, recipe::Constant, recipe::Elementwise, recipe::View, recipe::Reduce,
                            recipe::Gemm>;

class Node;
using NodePtr = std::shared_ptr<Node>;

/// One immutable value in a graph. Recipes address their inputs as flat row-major sequences, so reshaping
/// needs no node. Any thread may use a node.
class Node {
 public:
  struct State {
    std::vector<NodePtr> inputs;
    std::shared_ptr<Storage> storage;
    bool read_before = false;  ///< it went straight to a user's memory once and was not kept
  };

  Node(DType dtype, Shape shape, Recipe recipe, State state);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  [[nodiscard]] State state() const;

  /// Records where the value lies, and lets go of its inputs.
  void settle(std::shared_ptr<Storage> storage);
  void mark_read();

 private:
  DType dtype_;
  Shape shape_;
  Recipe recipe_;
  mutable std::mutex mutex_;
  State state_;
};

}  // namespace shunt
