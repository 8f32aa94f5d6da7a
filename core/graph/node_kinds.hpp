#pragma once

#include <shunt/kernel.h>

#include <functional>
#include <memory>
#include <shunt/error.hpp>
#include <variant>

#include "core/types/strides.hpp"

namespace shunt {

class Node;
struct MapCall;
struct NamedCall;

/// A test of one computed integer, for a mistake that shows only in the data.
struct Check {
  int64_t expected;
  /// With none, other values only make a device hand the work back to the CPU.
  std::function<std::string(int64_t found)> complaint;
  Error::Kind kind = Error::Kind::value;
};

/// The ways in which a node comes from its inputs.
namespace node_kind {

/// Comes from the user.
struct Data {
  bool is_borrowed = false;  ///< so letting go of it frees no memory
};
struct Constant {
  shunt_scalar value;
};
/// 0, 1, 2, ...
struct Counter {};
/// Each input is a constant, or has as many elements as the node.
struct Elementwise {
  shunt_opcode opcode;
};
/// The elements of inputs[1] at the positions that inputs[0] holds.
struct Gather {};
/// Runs a body for each element. It is no value itself: each of its results is a Pick of it.
struct Map {
  std::shared_ptr<const MapCall> call;
};
struct Pick {
  size_t result;
};
/// Reads inputs[0] over the axes of the node. With a check, it is valid only once inputs[1] has passed that.
struct View {
  Access access;
  std::shared_ptr<const Check> check;
};
/// Reads its input through `strides` over the node's axes followed by `reduced`.
struct Reduce {
  shunt_reduction reduction;
  Shape reduced;
  Strides strides;
};
/// Each input in turn is written to a part of the node.
struct Assemble {
  struct Part {
    Shape shape;
    Access place;
  };
  std::vector<Part> parts;
};
/// inputs[0], its base, with one part replaced by inputs[1].
struct Update {
  Assemble::Part part;
};
/// inputs[0] x inputs[1]. The node's shape is (batch, rows, columns). It may be float32 if they have 16 bits.
struct Gemm {
  int64_t inner;
};
/// One output of a named operation. The others have the same inputs.
struct Call {
  std::shared_ptr<const NamedCall> call;
  size_t output;
};

}  // namespace node_kind

using NodeKind =
    std::variant<node_kind::Data, node_kind::Constant, node_kind::Counter, node_kind::Elementwise,
                 node_kind::Gather, node_kind::View, node_kind::Reduce, node_kind::Assemble,
                 node_kind::Update, node_kind::Gemm, node_kind::Call, node_kind::Map, node_kind::Pick>;

template <class... Kinds>
bool is_one_of(const NodeKind& kind) {
  return (std::holds_alternative<Kinds>(kind) || ...);
}

/// Whether a fused program can compute each element of it alone.
inline bool is_fusable(const NodeKind& how) {
  using namespace node_kind;
  return is_one_of<Constant, Counter, Elementwise, Gather, View, Map, Pick>(how);
}

}  // namespace shunt
