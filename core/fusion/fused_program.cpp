#include "core/fusion/fused_program.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/graph/map_call.hpp"
#include "core/operations/operations.hpp"
#include "core/program/passes.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"

namespace shunt {
namespace {

// OpenCL promises only 1024 bytes of kernel arguments; the rest of them describe the outputs and the loop.
constexpr size_t most_argument_words = 96;
// So that the last term taken in is not cut off from its own scalars, and left a kernel of its own.
constexpr size_t words_kept_for_scalars = 4;
// Compile time grows faster than the length of a kernel.
constexpr size_t most_steps = 256;
// A loop this short costs less than one more kernel, whatever it repeats.
constexpr double longest_loop_to_repeat_in = 4096;
// An inflated value is stored after all if that is affordable and saves computing it this many times.
constexpr double most_repeats = 16;
// However many arguments a body has, its inputs may still be views.
constexpr size_t words_kept_for_views = 24;

/// An entry of the snapshot, and how the kernel's loop reads it.
struct Read {
  size_t entry;
  Access access;

  auto operator<=>(const Read&) const = default;
};

struct Use {
  enum class Kind { input, scalar, counter, step, gather, view, pick, map, map_left_out } kind = Kind::input;
  std::vector<const Use*> operands;
  int32_t step = -1;
  std::vector<StepId> results;  ///< of a map
};

/// Grows a kernel from its results towards its inputs. Later entries are visited first, so by the time it
/// comes to an entry it knows whether all of that entry's consumers are inside, and how they read it.
class Builder {
 public:
  Builder(const Snapshot& snapshot, Kernel loop)
      : entries_(snapshot.entries),
        formed_{std::move(loop)},
        loop_elements_(static_cast<double>(element_count(formed_.kernel.extents))) {}

  /// Gives an axis to split if a view needs that; the builder is then spent.
  std::optional<AxisToFactor> grow(std::span<const LoopResult> results) {
    for (const LoopResult& result : results) {
      results_.emplace_back(add({result.entry, result.access}), result.part);
      if (result.computes_it) {
        root_ = result.entry;
      } else {
        ++consumers_inside_[result.entry];
      }
    }
    // What the loop inserts belongs to earlier entries, so it lies ahead.
    for (auto& [read, use] : uses_) {
      const Snapshot::Entry& entry = entries_[read.entry];
      if (use.kind != Use::Kind::input || (read.entry != root_ && !entry.is_open())) continue;
      if (const auto* view = entry.pending<node_kind::View>()) {
        if (auto split = take_view(read, use, *view)) return split;
      } else if (const auto* map = entry.pending<node_kind::Map>()) {
        consider_map(read, use, *map->call);
      } else if (is_a_part_of_complex(read.entry) || pays_to_compute(read.entry)) {
        entry.pending<node_kind::Pick>() != nullptr ? take_pick(read, use) : take_step(read, use);
      }
    }
    return std::nullopt;
  }

  FormedKernel finish() && {
    Kernel& kernel = formed_.kernel;
    for (auto& [read, use] : std::views::reverse(uses_)) append_steps_for(read, use);
    std::vector<StepId> results;
    results.reserve(results_.size());
    for (const auto& [use, part] : results_)
      results.push_back(use->kind == Use::Kind::map ? use->results[part] : use->step);
    const auto is_known_to_backends = [](const shunt_step& step) {
      return backend_type_of(DType{step.dtype}) == DType{step.dtype};
    };
    if (!std::ranges::all_of(kernel.steps, is_known_to_backends)) lower_types(results);
    for (const StepId step : results) {
      if (results.size() == 1 && !kernel.writes_a_part && step + 1 == std::ssize(kernel.steps) &&
          kernel.steps.back().opcode != SHUNT_OP_VARIABLE)
        break;
      append({SHUNT_OP_RESULT, kernel.steps[static_cast<size_t>(step)].dtype, {step, -1, -1}});
    }
    const auto width = [](const shunt_step& step) {
      return std::pair(is_floating(static_cast<DType>(step.dtype)), shunt_dtype_bytes(step.dtype));
    };
    kernel.dtype = static_cast<DType>(std::ranges::max(kernel.steps, {}, width).dtype);
    return std::move(formed_);
  }

 private:
  void lower_types(std::vector<StepId>& results) {
    Kernel& kernel = formed_.kernel;
    Body body = in_backend_types({std::move(kernel.steps), std::move(results)});
    std::vector<Operand> parts;
    for (const Operand& input : kernel.inputs) {
      parts.insert(parts.end(), 2, input);
      parts.back().is_imaginary = true;
    }
    kernel.inputs = body.keep_used(SHUNT_OP_INPUT, 0, parts);
    for (Operand& table : body.keep_used(SHUNT_OP_GATHER, 1, parts, kernel.inputs.size()))
      kernel.inputs.push_back(std::move(table));
    kernel.counters = body.keep_used(SHUNT_OP_COUNTER, 0, kernel.counters);
    formed_.scalars = body.keep_used(SHUNT_OP_SCALAR, 0, formed_.scalars);
    kernel.steps = std::move(body.steps);
    results = std::move(body.results);
  }

  // Like a view, it costs nothing, and so is never stored for the sake of a second reader.
  [[nodiscard]] bool is_a_part_of_complex(size_t entry) const {
    const auto* step = entries_[entry].pending<node_kind::Elementwise>();
    return step != nullptr && (step->opcode == op_real || step->opcode == op_imaginary);
  }

  [[nodiscard]] bool is_constant(size_t entry) const {
    return entries_[entry].node && is_one_of<node_kind::Constant>(entries_[entry].node->kind());
  }

  // A buffer, an offset, and the strides that are not printed into the source.
  [[nodiscard]] size_t words_for(size_t entry, const Access& access) const {
    const int64_t parts = is_complex(entries_[entry].dtype) ? 2 : 1;
    return static_cast<size_t>(parts * (2 + std::ranges::count_if(access.strides, [&](int64_t stride) {
                                          return stride != 0 && stride * parts != 1;
                                        })));
  }

  const Use* add(Read read) {
    const bool constant = is_constant(read.entry);
    if (constant) read.access = {};
    const auto [it, is_new] = uses_.try_emplace(std::move(read));
    if (is_new) {
      const Read& key = it->first;
      if (entries_[key.entry].pending<node_kind::Counter>() != nullptr) it->second.kind = Use::Kind::counter;
      if (constant) it->second.kind = Use::Kind::scalar;
      argument_words_ += constant ? 1 : words_for(key.entry, key.access);
      ++ways_read_[key.entry];
      ++step_count_;
    }
    return &it->second;
  }

  [[nodiscard]] bool only_used_inside(size_t entry) {
    return entry == root_ || consumers_inside_[entry] == entries_[entry].uses;
  }

  // What another kernel needs too is stored. Computing it in both would make a loop of reductions quadratic.
  // So is what a broadcast or a stencil would compute again and again.
  [[nodiscard]] bool pays_to_compute(size_t index, bool is_costly = false) {
    const Snapshot::Entry& entry = entries_[index];
    const double repeats =
        static_cast<double>(ways_read_[index]) * loop_elements_ / static_cast<double>(entry.elements);
    if (entry.is_repeatable) return repeats <= most_repeats || entry.elements > most_elements_worth_storing;
    return only_used_inside(index) && (repeats <= 1 || (!is_costly && ways_read_[index] == 1 &&
                                                        loop_elements_ <= longest_loop_to_repeat_in));
  }

  void count_as_consumer(size_t entry) {
    if (!only_used_inside(entry) || std::exchange(last_counted_, entry) == entry) return;
    for (const size_t input : entries_[entry].inputs) ++consumers_inside_[input];
  }

  std::optional<AxisToFactor> take_view(const Read& read, Use& use, const node_kind::View& view) {
    const Snapshot::Entry& entry = entries_[read.entry];
    const Shape& extents = formed_.kernel.extents;
    const auto through = look_through(extents, read.access, entry.node->shape(), view.access);
    if (const auto* access = std::get_if<Access>(&through)) {
      if (argument_words_ - words_for(read.entry, read.access) + words_for(read.entry, *access) >
          most_argument_words) {
        formed_.is_cut_short = true;
        return std::nullopt;
      }
      count_as_consumer(read.entry);
      argument_words_ -= words_for(read.entry, read.access);
      --step_count_;
      use = {.kind = Use::Kind::view, .operands = {add({entry.inputs[0], *access})}};
    } else if (std::holds_alternative<AxisToFactor>(through) && extents.size() < SHUNT_MAX_RANK) {
      return std::get<AxisToFactor>(through);
    }
    return std::nullopt;
  }

  void take_step(const Read& read, Use& use) {
    const bool gathers = entries_[read.entry].pending<node_kind::Gather>() != nullptr;
    const std::span inputs =
        std::span(entries_[read.entry].inputs.data(), gathers ? 1 : entries_[read.entry].inputs.size());
    const size_t own_words = words_for(read.entry, read.access);
    const size_t table_words = gathers ? words_for(read.entry, {}) : 0;
    size_t words = argument_words_ - own_words + table_words;
    for (const size_t input : inputs) words += is_constant(input) ? 1 : words_for(input, read.access);
    const bool adds_an_input = words >= argument_words_ + own_words;
    const size_t room = most_argument_words - (adds_an_input ? words_kept_for_scalars : 0);
    if (words > room || step_count_ + inputs.size() > most_steps) {
      formed_.is_cut_short = true;
      return;
    }
    count_as_consumer(read.entry);
    argument_words_ = argument_words_ - own_words + table_words;
    use.kind = gathers ? Use::Kind::gather : Use::Kind::step;
    for (const size_t input : inputs) use.operands.push_back(add({input, read.access}));
  }

  // It is an input after all, unless its map is taken in too.
  void take_pick(const Read& read, Use& use) {
    const size_t map = entries_[read.entry].inputs[0];
    if (entries_[map].runs_alone) return;
    count_as_consumer(read.entry);
    use = {.kind = Use::Kind::pick, .operands = {add({map, read.access})}};
  }

  void consider_map(const Read& read, Use& use, const MapCall& call) {
    const std::span inputs = std::span(entries_[read.entry].inputs.data(), call.input_count);
    argument_words_ -= words_for(read.entry, read.access);
    constexpr size_t words_of_a_report = 2;
    size_t body_words = call.scalars.size() + words_of_a_report;
    size_t input_words = 0;
    for (size_t i = 0; const size_t input : entries_[read.entry].inputs) {
      (i < inputs.size() ? input_words : body_words) +=
          words_for(input, i < inputs.size() ? read.access : Access{});
      ++i;
    }
    const bool fits = argument_words_ + body_words + input_words <= most_argument_words &&
                      !(call.report && formed_.reporter) &&
                      array_elements_ + call.body.array_elements() <= Body::most_array_elements &&
                      (body_steps_ == 0 || body_steps_ + call.body.steps.size() <= most_steps);
    if (read.entry != root_ && !(fits && pays_to_compute(read.entry, call.is_costly))) {
      formed_.is_cut_short = formed_.is_cut_short || !fits;
      use.kind = Use::Kind::map_left_out;
      return;
    }
    count_as_consumer(read.entry);
    use.kind = Use::Kind::map;
    if (call.report) formed_.reporter = read.entry;
    for (const size_t input : inputs) use.operands.push_back(add({input, read.access}));
    argument_words_ += body_words;
    array_elements_ += call.body.array_elements();
    body_steps_ += call.body.steps.size();
    if (read.entry == root_)
      argument_words_ = std::min(argument_words_, most_argument_words - words_kept_for_views);
  }

  void append_steps_for(const Read& read, Use& use) {
    using enum Use::Kind;
    if (use.kind == pick && use.operands[0]->kind == map_left_out) use.kind = input;
    switch (use.kind) {
      case view: use.step = use.operands[0]->step; break;
      case pick:
        use.step = use.operands[0]->results[entries_[read.entry].pending<node_kind::Pick>()->result];
        break;
      case map: append_body(read.entry, use); break;
      case map_left_out: break;
      default: use.step = append(step_for(read, use));
    }
  }

  void append_body(size_t index, Use& use) {
    const Snapshot::Entry& entry = entries_[index];
    const MapCall& call = *entry.pending<node_kind::Map>()->call;
    const auto first_table = static_cast<int32_t>(formed_.kernel.inputs.size());
    for (size_t table = call.input_count; table < entry.inputs.size(); ++table)
      add_table(entry.inputs[table]);
    use.results = call.body.transfer([&](shunt_step step) {
      const auto number = static_cast<size_t>(step.operands[0]);
      if (step.opcode == SHUNT_OP_INPUT) return use.operands[number]->step;
      if (step.opcode == SHUNT_OP_SCALAR) step.operands[0] = append_to(formed_.scalars, {index, number});
      if (step.opcode == SHUNT_OP_GATHER) step.operands[1] += first_table;
      return append(step);
    });
  }

  int32_t add_table(size_t entry) {
    Kernel& kernel = formed_.kernel;
    return append_to(kernel.inputs,
                     {.value = entry, .strides = Strides(kernel.extents.size()), .is_table = true});
  }

  int32_t append(const shunt_step& step) { return append_to(formed_.kernel.steps, step); }

  template <class T>
  static int32_t append_to(std::vector<T>& list, T item) {
    list.push_back(std::move(item));
    return static_cast<int32_t>(list.size()) - 1;
  }

  shunt_step step_for(const Read& read, const Use& use) {
    Kernel& kernel = formed_.kernel;
    const Snapshot::Entry& entry = entries_[read.entry];
    const auto step = [&](shunt_opcode opcode, int32_t first, int32_t second = -1) {
      return shunt_step{opcode, static_cast<shunt_dtype>(entry.dtype), {first, second, -1}};
    };
    Operand operand{.value = read.entry, .strides = read.access.strides, .offset = read.access.offset};
    switch (use.kind) {
      case Use::Kind::input: return step(SHUNT_OP_INPUT, append_to(kernel.inputs, std::move(operand)));
      case Use::Kind::counter: return step(SHUNT_OP_COUNTER, append_to(kernel.counters, std::move(operand)));
      case Use::Kind::scalar: return step(SHUNT_OP_SCALAR, append_to(formed_.scalars, {read.entry}));
      case Use::Kind::gather: return step(SHUNT_OP_GATHER, use.operands[0]->step, add_table(entry.inputs[1]));
      default: break;
    }
    shunt_step computed = step(entry.pending<node_kind::Elementwise>()->opcode, -1);
    std::ranges::transform(use.operands, computed.operands, &Use::step);
    return computed;
  }

  const std::vector<Snapshot::Entry>& entries_;
  FormedKernel formed_;
  double loop_elements_;
  size_t root_ = SIZE_MAX;
  std::vector<std::pair<const Use*, size_t>> results_;
  std::map<Read, Use, std::greater<>> uses_;
  std::unordered_map<size_t, size_t> consumers_inside_;
  std::unordered_map<size_t, size_t> ways_read_;
  size_t last_counted_ = SIZE_MAX;
  size_t argument_words_ = 0;
  size_t step_count_ = 0;
  size_t body_steps_ = 0;  ///< apart from the others, since one body may be of any length
  int64_t array_elements_ = 0;
};

void split_axis(Kernel& loop, std::span<LoopResult> results, AxisToFactor split) {
  const auto next = static_cast<ptrdiff_t>(split.axis) + 1;
  const auto split_strides = [&](Strides& strides) {
    const int64_t stride = strides[split.axis];
    strides[split.axis] *= split.inner;
    strides.insert(strides.begin() + next, stride);
  };
  if (split.axis >= loop.kept_rank()) ++loop.reduced_rank;
  loop.extents[split.axis] /= split.inner;
  loop.extents.insert(loop.extents.begin() + next, split.inner);
  for (Output& output : loop.outputs) split_strides(output.strides);
  for (LoopResult& result : results) split_strides(result.access.strides);
}

// Fewer axes mean less index arithmetic, and one compiled kernel for more shapes.
void collapse_axes(Kernel& kernel) {
  std::vector<Strides*> all;
  all.reserve(kernel.inputs.size() + kernel.counters.size() + kernel.outputs.size());
  for (Operand& input : kernel.inputs) all.push_back(&input.strides);
  for (Operand& counter : kernel.counters) all.push_back(&counter.strides);
  for (Output& output : kernel.outputs) all.push_back(&output.strides);
  const auto erase = [&](size_t axis) {
    const auto at = static_cast<ptrdiff_t>(axis);
    if (axis >= kernel.kept_rank()) --kernel.reduced_rank;
    kernel.extents.erase(kernel.extents.begin() + at);
    for (Strides* strides : all) strides->erase(strides->begin() + at);
  };
  for (size_t axis = kernel.extents.size(); axis-- > 0;) {
    if (kernel.extents[axis] == 1) erase(axis);
  }
  for (size_t axis = kernel.extents.size(); axis-- > 1;) {
    const bool contiguous = std::ranges::all_of(all, [&](const Strides* strides) {
      return (*strides)[axis - 1] == (*strides)[axis] * kernel.extents[axis];
    });
    if (!contiguous || axis == kernel.kept_rank()) continue;
    kernel.extents[axis] *= kernel.extents[axis - 1];
    erase(axis - 1);
  }
}

}  // namespace

FormedKernel build_fused_program(const Snapshot& snapshot, Kernel loop, std::vector<LoopResult> results) {
  loop.operation = &fused_operation;
  while (true) {
    Builder builder(snapshot, loop);
    if (const std::optional<AxisToFactor> split = builder.grow(results)) {
      split_axis(loop, results, *split);
      continue;
    }
    FormedKernel formed = std::move(builder).finish();
    collapse_axes(formed.kernel);
    return formed;
  }
}

}  // namespace shunt
