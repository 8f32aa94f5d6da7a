#include "core/fused_program.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/operations.hpp"

namespace shunt {
namespace {

// OpenCL promises only 1024 bytes of kernel arguments; the rest of them describe the output and the loop.
constexpr size_t most_argument_words = 100;
// So that the last term taken in is not cut off from its own scalars, and left a kernel of its own.
constexpr size_t words_kept_for_scalars = 4;
// Compile time grows faster than the length of a kernel.
constexpr size_t most_steps = 256;

/// An entry of the snapshot, and the strides with which the kernel's loop reads it.
using Read = std::pair<size_t, Strides>;

struct Use {
  enum class Kind { input, scalar, step, view } kind = Kind::input;
  std::vector<const Use*> operands;
  int32_t step = -1;
};

/// Grows a kernel from its result towards its inputs. Later entries are visited first, so by the time it
/// comes to an entry it knows whether all of that entry's consumers are inside.
class Builder {
 public:
  Builder(const Snapshot& snapshot, size_t root, Kernel loop)
      : entries_(snapshot.entries), root_(root), kernel_(std::move(loop)) {}

  /// Gives an axis to split if a view needs that; the builder is then spent.
  std::optional<SplitAxis> grow(const Read& result) {
    add(result);
    if (result.first != root_) consumers_inside_[result.first] = 1;
    // What the loop inserts belongs to earlier entries, so it lies ahead.
    for (auto& [read, use] : uses_) {
      const Snapshot::Entry& entry = entries_[read.first];
      if (entry.stored && read.first != root_) continue;
      if (const auto* view = std::get_if<recipe::View>(&entry.node->recipe())) {
        if (auto split = take_view(read, use, *view)) return split;
      } else if (std::holds_alternative<recipe::Elementwise>(entry.node->recipe())) {
        take_step(read, use);
      }
    }
    return std::nullopt;
  }

  Kernel finish() && {
    for (auto& [read, use] : std::views::reverse(uses_)) {
      if (use.kind == Use::Kind::view) {
        use.step = use.operands[0]->step;
      } else {
        use.step = static_cast<int32_t>(kernel_.steps.size());
        kernel_.steps.push_back(step_for(read, use));
      }
    }
    const auto width = [](const shunt_step& step) {
      return std::pair(is_floating(static_cast<DType>(step.dtype)), shunt_dtype_bytes(step.dtype));
    };
    kernel_.dtype = static_cast<DType>(std::ranges::max(kernel_.steps, {}, width).dtype);
    return std::move(kernel_);
  }

 private:
  [[nodiscard]] size_t words_for_input() const { return 2 + kernel_.extents.size(); }

  [[nodiscard]] bool is_constant(size_t entry) const {
    return std::holds_alternative<recipe::Constant>(entries_[entry].node->recipe());
  }

  const Use* add(Read read) {
    const bool constant = is_constant(read.first);
    if (constant) read.second.clear();
    const auto [it, is_new] = uses_.try_emplace(std::move(read));
    if (is_new) {
      it->second.kind = constant ? Use::Kind::scalar : Use::Kind::input;
      argument_words_ += constant ? 1 : words_for_input();
      ++step_count_;
    }
    return &it->second;
  }

  [[nodiscard]] bool only_used_inside(size_t entry) {
    return entry == root_ || consumers_inside_[entry] == entries_[entry].uses;
  }

  void count_as_consumer(size_t entry) {
    if (std::exchange(last_counted_, entry) == entry) return;
    for (const size_t input : entries_[entry].inputs) ++consumers_inside_[input];
  }

  std::optional<SplitAxis> take_view(const Read& read, Use& use, const recipe::View& view) {
    const Snapshot::Entry& entry = entries_[read.first];
    const auto through = look_through(kernel_.extents, read.second, entry.node->shape(), view.strides);
    if (const auto* strides = std::get_if<Strides>(&through)) {
      if (only_used_inside(read.first)) count_as_consumer(read.first);
      argument_words_ -= words_for_input();
      --step_count_;
      use = {.kind = Use::Kind::view, .operands = {add({entry.inputs[0], *strides})}};
    } else if (std::holds_alternative<SplitAxis>(through) && kernel_.extents.size() < SHUNT_MAX_RANK) {
      return std::get<SplitAxis>(through);
    }
    return std::nullopt;
  }

  // What another kernel needs too is stored. Computing it in both would make a loop of reductions quadratic.
  void take_step(const Read& read, Use& use) {
    const std::vector<size_t>& inputs = entries_[read.first].inputs;
    size_t words = argument_words_ - words_for_input();
    for (const size_t input : inputs) words += is_constant(input) ? 1 : words_for_input();
    const bool adds_an_input = words >= argument_words_ + words_for_input();
    const size_t room = most_argument_words - (adds_an_input ? words_kept_for_scalars : 0);
    if (!only_used_inside(read.first) || words > room || step_count_ + inputs.size() > most_steps) return;
    count_as_consumer(read.first);
    argument_words_ -= words_for_input();
    use.kind = Use::Kind::step;
    for (const size_t input : inputs) use.operands.push_back(add({input, read.second}));
  }

  shunt_step step_for(const Read& read, const Use& use) {
    const Node& node = *entries_[read.first].node;
    shunt_step step{.dtype = static_cast<shunt_dtype>(node.dtype()), .operands = {-1, -1, -1}};
    if (use.kind == Use::Kind::input) {
      step.opcode = SHUNT_OP_INPUT;
      step.operands[0] = static_cast<int32_t>(kernel_.inputs.size());
      kernel_.inputs.push_back({read.first, read.second});
    } else if (use.kind == Use::Kind::scalar) {
      step.opcode = SHUNT_OP_SCALAR;
      step.operands[0] = static_cast<int32_t>(kernel_.scalars.size());
      kernel_.scalars.push_back(std::get<recipe::Constant>(node.recipe()).value);
    } else {
      step.opcode = std::get<recipe::Elementwise>(node.recipe()).opcode;
      std::ranges::transform(use.operands, step.operands, &Use::step);
    }
    return step;
  }

  const std::vector<Snapshot::Entry>& entries_;
  size_t root_;
  Kernel kernel_;
  std::map<Read, Use, std::greater<>> uses_;
  std::unordered_map<size_t, size_t> consumers_inside_;
  size_t last_counted_ = SIZE_MAX;
  size_t argument_words_ = 0;
  size_t step_count_ = 0;
};

void split_axis(Kernel& loop, Strides& strides, SplitAxis split) {
  const auto next = static_cast<ptrdiff_t>(split.axis) + 1;
  if (split.axis >= loop.kept_rank()) ++loop.reduced_rank;
  loop.extents[split.axis] /= split.inner;
  loop.extents.insert(loop.extents.begin() + next, split.inner);
  const int64_t stride = strides[split.axis];
  strides[split.axis] *= split.inner;
  strides.insert(strides.begin() + next, stride);
}

void erase_axis(Kernel& kernel, size_t axis) {
  const auto at = static_cast<ptrdiff_t>(axis);
  if (axis >= kernel.kept_rank()) --kernel.reduced_rank;
  kernel.extents.erase(kernel.extents.begin() + at);
  for (Operand& input : kernel.inputs) input.strides.erase(input.strides.begin() + at);
}

// Fewer axes mean less index arithmetic, and one compiled kernel for more shapes.
void collapse_axes(Kernel& kernel) {
  for (size_t axis = kernel.extents.size(); axis-- > 0;) {
    if (kernel.extents[axis] == 1) erase_axis(kernel, axis);
  }
  for (size_t axis = kernel.extents.size(); axis-- > 1;) {
    const bool contiguous = std::ranges::all_of(kernel.inputs, [&](const Operand& input) {
      return input.strides[axis - 1] == input.strides[axis] * kernel.extents[axis];
    });
    if (!contiguous || axis == kernel.kept_rank()) continue;
    kernel.extents[axis] *= kernel.extents[axis - 1];
    erase_axis(kernel, axis - 1);
  }
}

}  // namespace

Kernel build_fused_program(const Snapshot& snapshot, size_t root) {
  const Snapshot::Entry& entry = snapshot.entries[root];
  Kernel loop{.operation = &fused_operation, .extents = entry.node->shape()};
  Read result{root, dense_strides(loop.extents)};
  if (const auto* reduce = std::get_if<recipe::Reduce>(&entry.node->recipe())) {
    loop.extents.insert(loop.extents.end(), reduce->reduced.begin(), reduce->reduced.end());
    loop.reduced_rank = reduce->reduced.size();
    loop.reduction = reduce->reduction;
    result = {entry.inputs[0], reduce->strides};
  }
  while (true) {
    Builder builder(snapshot, root, loop);
    if (const std::optional<SplitAxis> split = builder.grow(result)) {
      split_axis(loop, result.second, *split);
      continue;
    }
    Kernel kernel = std::move(builder).finish();
    collapse_axes(kernel);
    Shape kept = kernel.extents;
    kept.resize(kernel.kept_rank());
    Strides strides = dense_strides(kept);
    strides.resize(kernel.extents.size());
    kernel.outputs = {{{root, std::move(strides)}}};
    return kernel;
  }
}

}  // namespace shunt
