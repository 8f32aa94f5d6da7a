#include "backends/cpu/fused.hpp"

#include <shunt/programs.hpp>

#include "backends/cpu/block_evaluator.hpp"
#include "backends/cpu/dispatch.hpp"
#include "backends/cpu/elements.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

using plugin::elements_of;
using plugin::parts_of;

void run_elementwise(const shunt_kernel& kernel) {
  const int64_t elements = elements_of(*kernel.program, 0, kernel.program->rank);
  const shunt_tensor& output = kernel.outputs[0];
  const size_t bytes = shunt_dtype_bytes(output.dtype);
  const BlockProgram program(kernel, 0);
  const Walk walk(output, 0);
  const int64_t row = output.rank > 0 ? output.shape[output.rank - 1] : 1;
  const auto run = [&](int64_t first_task, int64_t end_task) {
    BlockEvaluator evaluator(program, std::min(elements, block_elements));
    const int64_t end = std::min(elements, end_task * elements_in_task);
    for (int64_t first = first_task * elements_in_task, count = 0; first < end; first += count) {
      // A block that stays within a row needs no copying.
      count = std::min(
          {block_elements, end - first, row >= block_elements / 2 ? row - (first % row) : block_elements});
      const Walk::Place place = walk.place_of(first);
      void* direct =
          walk.stride() == 1 && walk.is_one_run(place, count) ? element_of(output, place.offset) : nullptr;
      evaluator.evaluate(first, count, direct);
      const auto* values = static_cast<const std::byte*>(evaluator.result(0));
      if (values == direct) continue;
      walk.for_each_plane(place, count, [&](int64_t done, int64_t offset, const Runs& runs) {
        widest_instruction_set().unpack(values + (static_cast<size_t>(done) * bytes),
                                        element_of(output, offset), runs, bytes);
      });
    }
  };
  run_tasks(parts_of(elements, elements_in_task), elements, std::cref(run));
}

/// A task reduces a span of the reduced axes for a group of outputs. How the work is cut depends only on the
/// shape, so the result does not depend on the number of cores.
class Reduction {
 public:
  explicit Reduction(const shunt_kernel& kernel)
      : kernel_(kernel),
        reducer_(widest_instruction_set().reducer_for(kernel.program->reduction,
                                                      plugin::result_type_of(*kernel.program))),
        kept_rank_(kernel.program->rank - kernel.program->reduced_rank),
        outputs_(elements_of(*kernel.program, 0, kept_rank_)),
        length_(elements_of(*kernel.program, kept_rank_, kernel.program->rank)),
        by_columns_(outputs_are_adjacent()),
        group_(by_columns_ ? std::min(outputs_, block_elements)
                           : std::clamp<int64_t>(block_elements / length_, 1, outputs_)),
        groups_(parts_of(outputs_, group_)) {
    if (reducer_.total_bytes == 0) throw plugin::Failure(SHUNT_BAD_KERNEL, "no such reduction for this type");
    constexpr int64_t enough_tasks = 512;
    span_ = std::max(elements_in_task / group_, parts_of(length_, parts_of(enough_tasks, groups_)));
    spans_ = parts_of(length_, span_);
  }

  void run() {
    if (spans_ > 1) partials_.resize(static_cast<size_t>(spans_ * outputs_ * kernel_.output_count));
    const BlockProgram program(kernel_, by_columns_ ? kept_rank_ : 0);
    run_tasks(groups_ * spans_, outputs_ * length_, [&](int64_t begin, int64_t end) {
      BlockEvaluator evaluator(program, std::min(outputs_ * length_, block_elements));
      std::vector<Room> own(spans_ > 1 ? 0 : static_cast<size_t>(group_ * kernel_.output_count));
      for (int64_t task = begin; task < end; ++task) run_task(evaluator, task, own.data());
    });
    for (int result = 0; result < kernel_.output_count && spans_ > 1; ++result) {
      for (int64_t span = 1; span < spans_; ++span)
        reducer_.merge(partial(result, 0, 0), outputs_, partial(result, span, 0));
      store(result, 0, outputs_, partial(result, 0, 0));
    }
  }

 private:
  using Room = std::array<int64_t, Reducer::most_total_bytes / sizeof(int64_t)>;

  // Runs of a few elements are slow to walk and to fold, wherever they lie.
  [[nodiscard]] bool outputs_are_adjacent() const {
    if (kept_rank_ == 0) return false;
    constexpr int64_t shortest_run = 16;
    const int64_t* shape = kernel_.program->shape;
    if (shape[kernel_.program->rank - 1] < shortest_run && shape[kept_rank_ - 1] >= block_elements)
      return true;
    int votes = 0;
    for (const shunt_tensor& input : plugin::inputs_of(kernel_))
      votes += (input.strides[kept_rank_ - 1] == 1 ? 1 : 0) - (input.strides[input.rank - 1] == 1 ? 1 : 0);
    return votes > 0;
  }

  void* partial(int result, int64_t span, int64_t output) {
    auto* first =
        reinterpret_cast<std::byte*>(&partials_[static_cast<size_t>(((result * spans_) + span) * outputs_)]);
    return first + (static_cast<size_t>(output) * reducer_.total_bytes);
  }

  // By rows, a block holds either part of one row or several whole rows.
  void run_task(BlockEvaluator& evaluator, int64_t task, Room* own) {
    const int64_t span = task / groups_;
    const int64_t first = task % groups_ * group_;
    const int64_t count = std::min(group_, outputs_ - first);
    const auto totals_of = [&](int result) {
      return spans_ > 1 ? partial(result, span, first) : own + (result * group_);
    };
    for (int result = 0; result < kernel_.output_count; ++result) reducer_.start(totals_of(result), count);

    const int64_t longest_run =
        by_columns_ ? (count == outputs_ ? block_elements / count : 1) : block_elements;
    const auto add = by_columns_ ? reducer_.add_columns : reducer_.add_rows;
    const int64_t end = std::min(length_, (span + 1) * span_);
    for (int64_t at = span * span_; at < end; at += longest_run) {
      const int64_t run = std::min(longest_run, end - at);
      evaluator.evaluate(by_columns_ ? (at * outputs_) + first : (first * length_) + at, count * run);
      for (int result = 0; result < kernel_.output_count; ++result)
        add(totals_of(result), count, evaluator.result(result), run, at);
    }
    for (int result = 0; result < kernel_.output_count && spans_ == 1; ++result)
      store(result, first, count, totals_of(result));
  }

  void store(int result, int64_t first, int64_t count, const void* totals) const {
    reducer_.store(totals, count, element_of(kernel_.outputs[result], first),
                   kernel_.program->accumulates != 0);
  }

  const shunt_kernel& kernel_;
  Reducer reducer_;
  int kept_rank_;
  int64_t outputs_;
  int64_t length_;
  bool by_columns_;
  int64_t group_;
  int64_t groups_;
  int64_t span_ = 0;
  int64_t spans_ = 0;
  std::vector<Room> partials_;
};

}  // namespace

void run_fused(const shunt_kernel& kernel) {
  kernel.program->reduction == SHUNT_REDUCE_NONE ? run_elementwise(kernel) : Reduction(kernel).run();
}

}  // namespace shunt::cpu
