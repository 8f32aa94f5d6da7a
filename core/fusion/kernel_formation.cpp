#include "core/fusion/kernel_formation.hpp"

#include <algorithm>
#include <map>

#include "core/fusion/kernel_order.hpp"
#include "core/fusion/named_kernels.hpp"
#include "core/fusion/sharing.hpp"
#include "core/graph/map_call.hpp"
#include "core/types/shape.hpp"

namespace shunt {
namespace {

using Part = node_kind::Assemble::Part;

/// The parts of an array that an update has to copy. There may be none.
std::vector<Part> parts_kept_by(const Part& replaced, const Shape& shape) {
  const Strides dense = dense_strides(shape);
  int64_t first = replaced.place.offset;
  int64_t last = first;
  for (size_t axis = 0; axis < replaced.shape.size(); ++axis) {
    const int64_t reach = (replaced.shape[axis] - 1) * replaced.place.strides[axis];
    (reach < 0 ? first : last) += reach;
  }
  std::vector<Part> around;
  Box inside = Box::whole(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t begin = first / dense[axis] % shape[axis];
    const int64_t end = (last / dense[axis] % shape[axis]) + 1;
    for (const Box& block : {inside.slab(axis, 0, begin), inside.slab(axis, end, shape[axis])}) {
      if (block.extents[axis] > 0) around.push_back({block.extents, {dense, block.offset(dense)}});
    }
    inside = inside.slab(axis, begin, end);
  }
  // Copying what is about to be replaced costs less than the launches that would avoid it, unless it is much.
  constexpr int64_t fewest_to_go_around = int64_t{1} << 18;
  const int64_t count = element_count(replaced.shape);
  // A part of a reshaped array may have as many elements as the box between its ends, and yet be no box.
  bool follows_the_axes = true;
  for (size_t own = 0; own < replaced.shape.size(); ++own) {
    bool is_an_axis = replaced.shape[own] == 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      is_an_axis = is_an_axis || (dense[axis] == std::abs(replaced.place.strides[own]) &&
                                  inside.extents[axis] == replaced.shape[own]);
    }
    follows_the_axes = follows_the_axes && is_an_axis;
  }
  const bool has_gaps = std::ranges::any_of(inside.extents, [](int64_t extent) { return extent <= 0; }) ||
                        count != element_count(inside.extents) ||
                        (!follows_the_axes && last - first >= count);
  return !has_gaps && (around.empty() || count >= fewest_to_go_around) ? around
                                                                       : std::vector<Part>{{shape, {dense}}};
}

// A small slice that is needed only after its array has been updated would keep the whole old array alive.
void store_slices_of_old_versions(std::vector<Snapshot::Entry>& entries) {
  std::vector<size_t> overwritten_by(entries.size(), SIZE_MAX);
  for (size_t index = 0; index < entries.size(); ++index) {
    if (entries[index].may_overwrite_base) overwritten_by[entries[index].inputs[0]] = index;
  }
  std::vector<size_t> last_kernel(entries.size());  // that would compute it
  for (size_t index = entries.size(); index-- > 0;) {
    Snapshot::Entry& entry = entries[index];
    if (entry.pending<node_kind::View>() != nullptr && last_kernel[index] > overwritten_by[entry.inputs[0]] &&
        entry.elements <= entries[entry.inputs[0]].elements / 4)
      entry.stored = true;
    for (const size_t input : entry.inputs)
      last_kernel[input] = std::max(last_kernel[input], entry.is_open() ? last_kernel[index] : index);
  }
}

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
      } else if (const auto* update = entry.pending<node_kind::Update>()) {
        add_update(index, update->part);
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

  /// Writes a part of `whole`, which starts as a new private value unless this is the first part to be
  /// written.
  FormedKernel part_writer(size_t whole, bool is_first, const Part& part, LoopResult source) {
    Output output{{.value = whole, .strides = part.place.strides, .offset = part.place.offset}};
    if (!is_first) output.updates = add_private_value(whole);
    return build_fused_program(snapshot_,
                               {.extents = part.shape, .outputs = {std::move(output)}, .writes_a_part = true},
                               {std::move(source)});
  }

  /// The value that the latest kernel starts from.
  [[nodiscard]] size_t earlier_version() const {
    return kernels_.back().kernel.outputs[0].updates.value_or(0);
  }

  void add_parts(size_t index, const node_kind::Assemble& whole) {
    size_t version = index;
    for (size_t at = whole.parts.size(); at-- > 0; version = earlier_version()) {
      const Part& part = whole.parts[at];
      add(part_writer(version, at == 0, part,
                      {snapshot_.entries[index].inputs[at], {dense_strides(part.shape)}}));
    }
  }

  // The copies are dropped again if the order of the kernels lets the part go straight into the base.
  void add_update(size_t index, const Part& part) {
    const Snapshot::Entry entry = snapshot_.entries[index];
    const size_t base = entry.inputs[0];
    const std::vector<Part> kept = parts_kept_by(part, entry.node->shape());
    const auto add_as = [&](FormedKernel::Role role, FormedKernel formed) {
      if (entry.may_overwrite_base && !kept.empty()) formed.role = role;
      formed.update = index;
      add(std::move(formed));
    };
    const LoopResult source{entry.inputs[1], {dense_strides(part.shape)}};
    FormedKernel writer = part_writer(index, kept.empty(), part, source);
    // No kernel may read the memory that it writes. A small part costs less to store first than the base to
    // copy.
    const std::vector<Operand>& read = writer.kernel.inputs;
    if (entry.may_overwrite_base && element_count(part.shape) <= entry.elements / 2 &&
        std::ranges::find(read, base, &Operand::value) != read.end()) {
      if (writer.kernel.outputs[0].updates) snapshot_.entries.pop_back();
      snapshot_.entries[source.entry].stored = true;
      writer = part_writer(index, false, part, source);
    }
    add_as(FormedKernel::Role::writes_part, std::move(writer));
    for (size_t at = kept.size(); at-- > 0;) {
      add_as(FormedKernel::Role::copies_base,
             part_writer(earlier_version(), at == 0, kept[at], {base, kept[at].place}));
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

}  // namespace

std::vector<FormedKernel> form_kernels(Snapshot& snapshot) {
  store_slices_of_old_versions(snapshot.entries);
  std::vector<FormedKernel> kernels = KernelFormation(snapshot).latest_first();
  return in_running_order(std::move(kernels), snapshot);
}

}  // namespace shunt
