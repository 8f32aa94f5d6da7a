#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/node.hpp"

namespace shunt {

struct Operation;

/// A value that lies in memory at some point of an evaluation.
struct Value {
  DType dtype;
  int64_t elements;
  NodePtr node;
  std::shared_ptr<Storage> storage;  ///< null if a kernel of the graph computes it
  bool held = false;                 ///< something outside the graph may ask for it later

  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(elements) * bytes_of(dtype); }
};

struct Operand {
  size_t value;     ///< an index into the graph's values
  Strides strides;  ///< one for each axis of the kernel
};

/// One unit of placement. Every operation is a loop over `extents`: first the axes of the output, then
/// `reduced_rank` axes that are combined. So one piece of code finds what a tile of any of them reads.
struct Kernel {
  const Operation* operation = nullptr;
  DType dtype = float64;  ///< the widest type that it computes in
  Shape extents;
  size_t reduced_rank = 0;
  std::vector<Operand> inputs;
  size_t output = 0;
  std::optional<size_t> updates;  ///< the value that the output holds beforehand
  std::vector<shunt_scalar> scalars;
  std::vector<shunt_step> steps;
  shunt_reduction reduction = SHUNT_REDUCE_NONE;

  [[nodiscard]] size_t kept_rank() const { return extents.size() - reduced_rank; }
  [[nodiscard]] Strides output_strides() const;
  /// Each value that it reads, once.
  [[nodiscard]] std::vector<size_t> values_read() const;
  /// Equal for kernels that differ only in their sizes and scalars.
  [[nodiscard]] size_t signature() const;
};

/// Kernels in an order in which they can run.
struct KernelGraph {
  std::vector<Value> values;
  std::vector<Kernel> kernels;
  std::vector<size_t> results;
};

/// How a row-major value lies in memory: dense, or as rows with gaps between them.
struct Layout {
  int64_t row_length = 0;
  int64_t pitch = 0;

  [[nodiscard]] bool dense() const { return pitch == row_length; }
  /// Where an offset or stride in the dense value lands.
  [[nodiscard]] int64_t place(int64_t index) const {
    return dense() ? index : (index / row_length * pitch) + (index % row_length);
  }
};

struct Binding {
  shunt_buffer* buffer = nullptr;
  Layout layout;
};

/// One tile of a kernel in the form that backends take. It points into the kernel.
class KernelCall {
 public:
  /// `inputs` has one binding for each of the kernel's inputs.
  KernelCall(const KernelGraph& graph, const Kernel& kernel, const Box& tile, std::span<const Binding> inputs,
             const Binding& output);
  /// The whole kernel with no buffers, for asking a device about it.
  KernelCall(const KernelGraph& graph, const Kernel& kernel);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;

  [[nodiscard]] const shunt_kernel& get() const { return call_; }

 private:
  std::vector<shunt_tensor> inputs_;
  shunt_tensor output_{};
  shunt_program program_{};
  shunt_kernel call_{};
};

}  // namespace shunt
