#pragma once

#include <shunt/kernel.h>

#include <functional>
#include <memory>
#include <variant>

#include "core/types/strides.hpp"

namespace shunt {

class Node;
struct MapCall;
struct NamedCall;

/// A test of one computed integer, for a mistake that shows only in the data.
struct Check {
  int64_t expected;
  std::function<std::string(int64_t found)> complaint;
};

/// The ways in which a node comes from its inputs.
namespace recipe {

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
  bool is_a_patch = false;  ///< the first of two parts is the whole, and so large that copying it would show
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

}  // namespace recipe

using Recipe = std::variant<recipe::Data, recipe::Constant, recipe::Counter, recipe::Elementwise,
                            recipe::Gather, recipe::View, recipe::Reduce, recipe::Assemble, recipe::Gemm,
                            recipe::Call, recipe::Map, recipe::Pick>;

template <class... Kinds>
bool is_one_of(const Recipe& recipe) {
  return (std::holds_alternative<Kinds>(recipe) || ...);
}

/// Whether a fused program can compute each element of it alone.
inline bool is_fusable(const Recipe& how) {
  using namespace recipe;
  return is_one_of<Constant, Counter, Elementwise, Gather, View, Map, Pick>(how);
}

}  // namespace shunt
