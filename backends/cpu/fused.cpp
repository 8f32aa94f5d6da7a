#include "backends/cpu/fused.hpp"

#include <shunt/programs.hpp>

#include "backends/cpu/block_evaluator.hpp"
#include "backends/cpu/dispatch.hpp"
#include "backends/cpu/elements.hpp"
#include "backends/cpu/lanes/lane_evaluator.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

using plugin::elements_of;
using plugin::parts_of;

/// How a program's elements are shared out.
struct Grain {
  Grain(const shunt_program& program, int64_t its_block) : block(its_block) {
    constexpr double flops_of_a_usual_element = 32;
    weight = static_cast<int64_t>(
        std::clamp<double>(program.element_flops / flops_of_a_usual_element, 1, elements_in_task));
    task = parts_of(elements_in_task / weight, block) * block;
  }

  int64_t block;
  int64_t weight = 1;  ///< how many usual elements one of these counts as
  int64_t task;
};

template <class Evaluator>
void store_block(const shunt_kernel& kernel, size_t index, const Evaluator& evaluator, const Walk& walk,
                 int64_t first, int64_t count) {
  const shunt_tensor& output = kernel.outputs[index];
  const size_t bytes = shunt_dtype_bytes(output.dtype);
  const int32_t columns = plugin::array_length(kernel.program->steps[plugin::result_step(kernel, index)]);
  for (int32_t column = 0; column < std::max(columns, 1); ++column) {
    const auto* values = static_cast<const std::byte*>(evaluator.result(index, column));
    walk.for_each_plane(walk.place_of(first), count, [&](int64_t done, int64_t offset, const Runs& runs) {
      widest_instruction_set().unpack(values + (static_cast<size_t>(done) * bytes),
                                      element_of(output, offset + column), runs, bytes);
    });
  }
}

template <class Program>
void run_elementwise(const shunt_kernel& kernel, const Grain& grain) {
  const int64_t elements = elements_of(*kernel.program, 0, kernel.program->rank);
  const shunt_tensor& output = kernel.outputs[0];
  const Program program(kernel, 0);
  const Walk walk(output, 0);
  // Tasks of one size, since there may be only two.
  const int64_t task =
      parts_of(parts_of(elements, parts_of(elements, grain.task)), grain.block) * grain.block;
  const int64_t row = output.rank > 0 ? output.shape[output.rank - 1] : 1;
  const int64_t shortest_row = std::is_same_v<Program, BlockProgram> ? 96 : block_elements / 2;
  const auto run = [&](int64_t first_task, int64_t end_task) {
    typename Program::Evaluator evaluator(program, std::min(elements, grain.block));
    const int64_t end = std::min(elements, end_task * task);
    Walk::Cursor cursor;
    int64_t in_row = first_task * task % row;
    for (int64_t first = first_task * task, count = 0; first < end; first += count) {
      // A block that stays within a row needs no copying.
      count = std::min({grain.block, end - first, row >= shortest_row ? row - in_row : grain.block});
      in_row = in_row + count < row ? in_row + count : 0;
      const Walk::Place& place = cursor.move_to(walk, first);
      void* direct =
          walk.stride() == 1 && walk.is_one_run(place, count) ? element_of(output, place.offset) : nullptr;
      evaluator.evaluate(first, count, direct);
      if constexpr (std::is_same_v<Program, BlockProgram>) {
        // Finding each operand's place takes as long as the arithmetic of a short row.
        if (count == row && output.rank > 1 && row >= shortest_row && evaluator.result(0) == direct) {
          const int64_t plane = output.shape[output.rank - 2];
          const int64_t rows = std::min((end - first) / row, plane - (first / row % plane)) - 1;
          const int64_t pitch_bytes =
              output.strides[output.rank - 2] * static_cast<int64_t>(shunt_dtype_bytes(output.dtype));
          if (evaluator.evaluate_next_rows(rows, row, static_cast<std::byte*>(direct), pitch_bytes)) {
            count += rows * row;
            continue;
          }
        }
      }
      if (evaluator.result(0) != direct) store_block(kernel, 0, evaluator, walk, first, count);
      for (size_t other = 1; other < plugin::results_of(kernel).size(); ++other)
        store_block(kernel, other, evaluator, Walk(kernel.outputs[other], 0), first, count);
    }
  };
  run_tasks(parts_of(elements, task), elements * grain.weight, std::cref(run));
}

/// A task reduces a span of the reduced axes for a group of outputs. How the work is cut depends only on the
/// shape, so the result does not depend on the number of cores.
template <class Program>
class Reduction {
 public:
  Reduction(const shunt_kernel& kernel, const Grain& grain)
      : kernel_(kernel),
        grain_(grain),
        results_(static_cast<int>(plugin::results_of(kernel).size())),
        reducer_(widest_instruction_set().reducer_for(kernel.program->reduction,
                                                      plugin::result_type_of(*kernel.program))),
        kept_rank_(kernel.program->rank - kernel.program->reduced_rank),
        outputs_(elements_of(*kernel.program, 0, kept_rank_)),
        length_(elements_of(*kernel.program, kept_rank_, kernel.program->rank)),
        by_columns_(outputs_are_adjacent()),
        group_(by_columns_ ? std::min(outputs_, grain_.block)
                           : std::clamp<int64_t>(grain_.block / length_, 1, outputs_)),
        groups_(parts_of(outputs_, group_)) {
    if (reducer_.total_bytes == 0) throw plugin::Failure(SHUNT_BAD_KERNEL, "no such reduction for this type");
    constexpr int64_t enough_tasks = 512;
    span_ = std::max(std::max<int64_t>(1, grain_.task / group_),
                     parts_of(length_, parts_of(enough_tasks, groups_)));
    spans_ = parts_of(length_, span_);
  }

  void run() {
    if (spans_ > 1) partials_.resize(static_cast<size_t>(spans_ * outputs_ * results_));
    const Program program(kernel_, by_columns_ ? kept_rank_ : 0);
    run_tasks(groups_ * spans_, outputs_ * length_ * grain_.weight, [&](int64_t begin, int64_t end) {
      Evaluator evaluator(program, std::min(outputs_ * length_, grain_.block));
      std::vector<Room> own(spans_ > 1 ? 0 : static_cast<size_t>(group_ * results_));
      for (int64_t task = begin; task < end; ++task) run_task(evaluator, task, own.data());
    });
    for (int result = 0; result < results_ && spans_ > 1; ++result) {
      for (int64_t span = 1; span < spans_; ++span)
        reducer_.merge(partial(result, 0, 0), outputs_, partial(result, span, 0));
      store(result, 0, outputs_, partial(result, 0, 0));
    }
  }

 private:
  using Evaluator = Program::Evaluator;
  using Room = std::array<int64_t, Reducer::most_total_bytes / sizeof(int64_t)>;

  // Runs of a few elements are slow to walk and to fold, wherever they lie.
  [[nodiscard]] bool outputs_are_adjacent() const {
    if (kept_rank_ == 0) return false;
    constexpr int64_t shortest_run = 16;
    const int64_t* shape = kernel_.program->shape;
    if (shape[kernel_.program->rank - 1] < shortest_run && shape[kept_rank_ - 1] >= grain_.block) return true;
    int votes = 0;
    for (const shunt_tensor& input : plugin::inputs_of(kernel_)) {
      const int64_t kept = input.strides[kept_rank_ - 1];
      const int64_t reduced = input.strides[input.rank - 1];
      // A vector beside a matrix is cheap to read either way.
      votes += (kept != 0 && reduced != 0 ? 16 : 1) * ((kept == 1 ? 1 : 0) - (reduced == 1 ? 1 : 0));
    }
    return votes + (16 * (gathers_in_runs(kept_rank_ - 1) - gathers_in_runs(kernel_.program->rank - 1))) > 0;
  }

  /// How many gathers read neighbours along the axis, as far as their counters tell.
  [[nodiscard]] int gathers_in_runs(int axis) const {
    const shunt_program& program = *kernel_.program;
    if (program.counter_count == 0) return 0;
    std::vector<bool> goes_by_one;
    int gathers = 0;
    for (const shunt_step& step : plugin::steps_of(program)) {
      const bool follows = std::ranges::any_of(plugin::steps_read_by(step), [&](int32_t operand) {
        return operand >= 0 && goes_by_one[static_cast<size_t>(operand)];
      });
      const bool passes_on = step.dtype == SHUNT_INT64 && step.opcode != SHUNT_OP_MULTIPLY;
      gathers += step.opcode == SHUNT_OP_GATHER && follows ? 1 : 0;
      goes_by_one.push_back(step.opcode == SHUNT_OP_COUNTER
                                ? program.counters[step.operands[0]].strides[axis] == 1
                                : follows && passes_on);
    }
    return gathers;
  }

  void* partial(int result, int64_t span, int64_t output) {
    auto* first =
        reinterpret_cast<std::byte*>(&partials_[static_cast<size_t>(((result * spans_) + span) * outputs_)]);
    return first + (static_cast<size_t>(output) * reducer_.total_bytes);
  }

  // By rows, a block holds either part of one row or several whole rows.
  void run_task(Evaluator& evaluator, int64_t task, Room* own) {
    const int64_t span = task / groups_;
    const int64_t first = task % groups_ * group_;
    const int64_t count = std::min(group_, outputs_ - first);
    const auto totals_of = [&](int result) {
      return spans_ > 1 ? partial(result, span, first) : own + (result * group_);
    };
    for (int result = 0; result < results_; ++result) reducer_.start(totals_of(result), count);

    const int64_t longest_run = by_columns_ ? (count == outputs_ ? grain_.block / count : 1) : grain_.block;
    const auto add = by_columns_ ? reducer_.add_columns : reducer_.add_rows;
    const int64_t end = std::min(length_, (span + 1) * span_);
    for (int64_t at = span * span_; at < end; at += longest_run) {
      const int64_t run = std::min(longest_run, end - at);
      evaluator.evaluate(by_columns_ ? (at * outputs_) + first : (first * length_) + at, count * run);
      for (int result = 0; result < results_; ++result)
        add(totals_of(result), count, evaluator.result(static_cast<size_t>(result)), run, at);
    }
    for (int result = 0; result < results_ && spans_ == 1; ++result)
      store(result, first, count, totals_of(result));
  }

  void store(int result, int64_t first, int64_t count, const void* totals) const {
    reducer_.store(totals, count, element_of(kernel_.outputs[result], first),
                   kernel_.program->accumulates != 0);
  }

  const shunt_kernel& kernel_;
  Grain grain_;
  int results_;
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

template <class Program>
void run_as(const shunt_kernel& kernel) {
  const Grain grain(*kernel.program, Program::block_for(kernel));
  kernel.program->reduction == SHUNT_REDUCE_NONE ? run_elementwise<Program>(kernel, grain)
                                                 : Reduction<Program>(kernel, grain).run();
}

}  // namespace

void run_fused(const shunt_kernel& kernel) {
  if (plugin::report_of(*kernel.program) == SHUNT_REPORT_STARTS)
    *element_of<int64_t>(plugin::outputs_of(kernel).back()) = 0;
  plugin::has_statements(*kernel.program) ? run_as<LaneProgram>(kernel) : run_as<BlockProgram>(kernel);
}

}  // namespace shunt::cpu
