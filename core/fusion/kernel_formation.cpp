#include "core/fusion/kernel_formation.hpp"

#include <algorithm>
#include <map>
#include <queue>

#include "core/fusion/named_kernels.hpp"
#include "core/fusion/sharing.hpp"
#include "core/graph/map_call.hpp"

namespace shunt {
namespace {

/// Goes from the roots backwards. Whatever a kernel reads must be stored, and so gets a kernel in its turn.
class KernelFormation {
 public:
  explicit KernelFormation(Snapshot& snapshot)
      : snapshot_(snapshot), sharing_(snapshot), has_a_kernel_(snapshot.entries.size()) {}

  std::vector<FormedKernel> latest_first() && {
    for (size_t index = has_a_kernel_.size(); index-- > 0;) {
      const Snapshot::Entry& entry = snapshot_.entries[index];
      if (entry.pending<node_kind::Pick>() != nullptr) {
        picks_[entry.inputs[0]].push_back(index);
      } else if (const auto* map = entry.pending<node_kind::Map>()) {
        add_map(index, map->call->body);
      } else if (!entry.stored || entry.storage || has_a_kernel_[index]) {
        continue;
      } else if (entry.call != nullptr) {
        add_call(index);
      } else if (const auto* gemm = entry.pending<node_kind::Gemm>()) {
        add(build_gemm(snapshot_, index, *gemm));
      } else if (const auto* whole = entry.pending<node_kind::Assemble>()) {
        add_parts(index, *whole);
      } else if (entry.pending<node_kind::Reduce>() != nullptr) {
        add_reductions(index);
      } else if (entry.node && is_fusable(entry.node->kind())) {
        const Access dense{dense_strides(entry.node->shape())};
        add(build_fused_program(snapshot_,
                                {.extents = entry.node->shape(), .outputs = {{{index, dense.strides}}}},
                                {{index, dense, true}}));
      }
    }
    return std::move(kernels_);
  }

 private:
  void add(FormedKernel formed) {
    if (formed.reporter) {
      snapshot_.entries.push_back({.dtype = int64, .elements = 1});
      formed.kernel.outputs.push_back(
          {{snapshot_.entries.size() - 1, Strides(formed.kernel.extents.size())}});
      formed.kernel.reports = true;
    }
    for (const Operand& input : formed.kernel.inputs) snapshot_.entries[input.value].stored = true;
    for (const Output& output : formed.kernel.outputs) {
      snapshot_.entries[output.value].stored = true;
      if (output.value < has_a_kernel_.size()) has_a_kernel_[output.value] = true;
    }
    kernels_.push_back(std::move(formed));
  }

  /// A value that a later kernel may overwrite, since nothing else can ever see it.
  size_t add_private_value(size_t like) {
    const Snapshot::Entry& model = snapshot_.entries[like];
    snapshot_.entries.push_back({.dtype = model.dtype, .elements = model.elements, .stored = true});
    return snapshot_.entries.size() - 1;
  }

  void add_call(size_t index) {
    FormedKernel call = build_named_call(snapshot_, index);
    std::vector<std::pair<size_t, size_t>> copies;
    for (Output& output : call.kernel.outputs) {
      if (!output.updates) continue;
      copies.emplace_back(*output.updates, add_private_value(*output.updates));
      output.updates = copies.back().second;
    }
    add(std::move(call));
    for (const auto& [source, copy] : copies) {
      add(build_fused_program(snapshot_,
                              {.extents = {snapshot_.entries[source].elements}, .outputs = {{{copy, {1}}}}},
                              {{source, {{1}}}}));
    }
  }

  // By now every kernel that uses one of its results has been formed.
  void add_map(size_t index, const Body& body) {
    const auto is_stored = [&](size_t pick) { return snapshot_.entries[pick].stored; };
    if (std::ranges::none_of(picks_[index], is_stored)) return;
    std::map<size_t, size_t> picks;  // by result, so that the kernel is the same whichever was asked for
    for (const size_t pick : picks_[index]) {
      const Snapshot::Entry& entry = snapshot_.entries[pick];
      if (entry.stored || entry.uses == 0) picks[entry.pending<node_kind::Pick>()->result] = pick;
    }
    Kernel loop{.extents = snapshot_.entries[index].node->shape()};
    const Access dense{dense_strides(loop.extents)};
    std::vector<LoopResult> results;
    for (const auto& [result, pick] : picks) {
      results.push_back({index, dense, true, result});
      loop.outputs.push_back({{pick, dense.strides}});
      for (int64_t& stride : loop.outputs.back().strides)
        stride *= std::max<int64_t>(1, body.row_length(result));
    }
    add(build_fused_program(snapshot_, std::move(loop), std::move(results)));
  }

  void add_parts(size_t index, const node_kind::Assemble& whole) {
    size_t after = index;
    const bool is_in_place = snapshot_.patches_in_place && index == snapshot_.roots.front();
    for (size_t part = whole.parts.size(); part-- > (is_in_place ? 1 : 0);) {
      const auto& [shape, place] = whole.parts[part];
      Output output{{.value = after, .strides = place.strides, .offset = place.offset}};
      if (part > 0)
        output.updates = after = is_in_place ? snapshot_.entries[index].inputs[0] : add_private_value(index);
      add(build_fused_program(snapshot_,
                              {.extents = shape, .outputs = {std::move(output)}, .writes_a_part = true},
                              {{snapshot_.entries[index].inputs[part], {dense_strides(shape)}}}));
    }
  }

  [[nodiscard]] FormedKernel reductions_in_one_loop(std::span<const size_t> indices) const {
    const Snapshot::Entry& first = snapshot_.entries[indices.front()];
    const node_kind::Reduce& how = *first.pending<node_kind::Reduce>();
    Kernel loop{
        .extents = first.node->shape(), .reduction = how.reduction, .reduced_rank = how.reduced.size()};
    Strides strides = dense_strides(loop.extents);
    loop.extents.insert(loop.extents.end(), how.reduced.begin(), how.reduced.end());
    strides.resize(loop.extents.size());
    std::vector<LoopResult> results;
    for (const size_t index : indices) {
      const Snapshot::Entry& entry = snapshot_.entries[index];
      loop.outputs.push_back({{index, strides}});
      results.push_back({entry.inputs[0], {entry.pending<node_kind::Reduce>()->strides}});
    }
    return build_fused_program(snapshot_, std::move(loop), std::move(results));
  }

  void add_reductions(size_t index) {
    std::vector<size_t> siblings = sharing_.take_siblings(index);
    const auto input_type = [&](size_t each) {
      return snapshot_.entries[snapshot_.entries[each].inputs[0]].dtype;
    };
    std::erase_if(siblings, [&](size_t each) { return input_type(each) != input_type(index); });
    FormedKernel together = reductions_in_one_loop(siblings);
    add(together.is_cut_short && siblings.size() > 1 ? reductions_in_one_loop({&index, 1})
                                                     : std::move(together));
  }

  Snapshot& snapshot_;
  Sharing sharing_;
  std::vector<bool> has_a_kernel_;
  std::map<size_t, std::vector<size_t>> picks_;  ///< by map
  std::vector<FormedKernel> kernels_;
};

// Siblings run where the last of them stood, so what uses the others has to wait. All else keeps the order in
// which the graph was walked, which frees values soon after they are made.
std::vector<FormedKernel> in_running_order(std::vector<FormedKernel> kernels, size_t entry_count) {
  std::vector<std::optional<size_t>> writer(entry_count);
  for (size_t i = 0; i < kernels.size(); ++i) {
    for (const Output& output : kernels[i].kernel.outputs) writer[output.value] = i;
  }
  std::vector<std::vector<size_t>> readers(kernels.size());
  std::vector<size_t> awaited(kernels.size());
  std::priority_queue<size_t> ready;
  for (size_t i = 0; i < kernels.size(); ++i) {
    for (const size_t value : kernels[i].kernel.values_read()) {
      const std::optional<size_t> source = writer[value];
      if (!source) continue;
      readers[*source].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.push(i);
  }
  std::vector<FormedKernel> ordered;
  ordered.reserve(kernels.size());
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    ordered.push_back(std::move(kernels[next]));
    for (const size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  return ordered;
}

}  // namespace

std::vector<FormedKernel> form_kernels(Snapshot& snapshot) {
  std::vector<FormedKernel> kernels = KernelFormation(snapshot).latest_first();
  return in_running_order(std::move(kernels), snapshot.entries.size());
}

}  // namespace shunt
