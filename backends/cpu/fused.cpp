#include "backends/cpu/fused.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <cmath>
#include <functional>
#include <limits>

#include "backends/cpu/block_evaluator.hpp"
#include "backends/cpu/element_types.hpp"

namespace shunt::cpu {
namespace {

// Below this, waking other cores costs more than they save, and a small program makes no thread.
constexpr int64_t elements_in_task = int64_t{1} << 15;

int64_t parts_of(int64_t count, int64_t part) { return (count + part - 1) / part; }

int64_t elements_of(const shunt_program& program, int first_axis, int end_axis) {
  int64_t count = 1;
  for (int axis = first_axis; axis < end_axis; ++axis) count *= program.shape[axis];
  return count;
}

using Task = std::function<void(BlockEvaluator& evaluator, int64_t task)>;

void run_tasks(const BlockProgram& program, int64_t elements, int64_t count, const Task& task) {
  const auto run_range = [&](const tbb::blocked_range<int64_t>& range) {
    BlockEvaluator evaluator(program, std::min(elements, block_elements));
    for (int64_t index = range.begin(); index < range.end(); ++index) task(evaluator, index);
  };
  if (elements <= elements_in_task) {
    run_range({0, count});
  } else {
    tbb::parallel_for(tbb::blocked_range<int64_t>(0, count), run_range);
  }
}

void run_elementwise(const shunt_kernel& kernel) {
  const int64_t elements = elements_of(*kernel.program, 0, kernel.program->rank);
  const auto bytes = static_cast<int64_t>(shunt_dtype_bytes(kernel.outputs[0].dtype));
  std::byte* output =
      reinterpret_cast<std::byte*>(kernel.outputs[0].buffer) + (kernel.outputs[0].offset * bytes);
  const auto task = [&](BlockEvaluator& evaluator, int64_t index) {
    const int64_t end = std::min(elements, (index + 1) * elements_in_task);
    for (int64_t first = index * elements_in_task; first < end; first += block_elements) {
      const int64_t count = std::min(block_elements, end - first);
      std::byte* place = output + (first * bytes);
      const void* values = evaluator.evaluate(first, count, place);
      if (values != place) std::memcpy(place, values, static_cast<size_t>(count * bytes));
    }
  };
  run_tasks(BlockProgram(kernel, 0), elements, parts_of(elements, elements_in_task), task);
}

template <class T>
struct Sum {
  using Total = std::conditional_t<std::is_same_v<T, float>, double, T>;
  static constexpr Total identity = 0;
  static Total combine(Total a, Total b) { return static_cast<Total>(wrapping(a) + wrapping(b)); }
};

template <class T>
struct Max {
  using Total = T;
  static constexpr T identity = std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                                                     : std::numeric_limits<T>::lowest();
  static T combine(T a, T b) { return a > b || std::isnan(a) ? a : b; }
};

/// A task reduces a span of the reduced axes for a group of outputs. How the work is cut depends only on the
/// shape, so the result does not depend on the number of cores.
template <class T, template <class> class Reducer>
class Reduction {
  using Rule = Reducer<T>;
  using Total = Rule::Total;

 public:
  explicit Reduction(const shunt_kernel& kernel)
      : kernel_(kernel),
        kept_rank_(kernel.program->rank - kernel.program->reduced_rank),
        outputs_(elements_of(*kernel.program, 0, kept_rank_)),
        length_(elements_of(*kernel.program, kept_rank_, kernel.program->rank)),
        by_columns_(outputs_are_adjacent()),
        group_(by_columns_ ? std::min(outputs_, block_elements)
                           : std::clamp<int64_t>(block_elements / length_, 1, outputs_)),
        groups_(parts_of(outputs_, group_)) {
    constexpr int64_t enough_tasks = 512;
    span_ = std::max(elements_in_task / group_, parts_of(length_, parts_of(enough_tasks, groups_)));
    spans_ = parts_of(length_, span_);
  }

  void run() {
    std::vector<Total> partials(spans_ > 1 ? static_cast<size_t>(spans_ * outputs_) : 0);
    const auto task = [&](BlockEvaluator& evaluator, int64_t index) {
      const int64_t span = index / groups_;
      const int64_t first = index % groups_ * group_;
      const int64_t count = std::min(group_, outputs_ - first);
      std::array<Total, block_elements> own;
      Total* totals = spans_ > 1 ? partials.data() + (span * outputs_) + first : own.data();
      std::fill_n(totals, count, Rule::identity);
      const auto reduce = by_columns_ ? &Reduction::reduce_columns : &Reduction::reduce_rows;
      (this->*reduce)(evaluator, first, count, span * span_, std::min(length_, (span + 1) * span_), totals);
      if (spans_ == 1) store(first, count, totals);
    };
    run_tasks(BlockProgram(kernel_, by_columns_ ? kept_rank_ : 0), outputs_ * length_, groups_ * spans_,
              task);
    for (int64_t span = 1; span < spans_; ++span) {
      combine_each(partials.data(), partials.data() + (span * outputs_), outputs_);
    }
    if (spans_ > 1) store(0, outputs_, partials.data());
  }

 private:
  /// Whether more inputs are contiguous from one output to the next than along the reduced axes.
  [[nodiscard]] bool outputs_are_adjacent() const {
    int votes = 0;
    for (int32_t i = 0; i < kernel_.input_count && kept_rank_ > 0; ++i) {
      const shunt_tensor& input = kernel_.inputs[i];
      votes += (input.strides[kept_rank_ - 1] == 1 ? 1 : 0) - (input.strides[input.rank - 1] == 1 ? 1 : 0);
    }
    return votes > 0;
  }

  template <class From>
  static void combine_each(Total* totals, const From* values, int64_t count) {
    for (int64_t i = 0; i < count; ++i) totals[i] = Rule::combine(totals[i], values[i]);
  }

  // Independent lanes vectorise, and keep a long sum more accurate than one running total would.
  static Total fold(const T* values, int64_t count) {
    constexpr int64_t lane_count = 8;
    Total total = Rule::identity;
    int64_t i = 0;
    if (count >= 2 * lane_count) {
      std::array<Total, lane_count> lanes;
      lanes.fill(Rule::identity);
      for (; i + lane_count <= count; i += lane_count) combine_each(lanes.data(), values + i, lane_count);
      for (const Total lane : lanes) total = Rule::combine(total, lane);
    }
    for (; i < count; ++i) total = Rule::combine(total, values[i]);
    return total;
  }

  // A block holds either part of one row, or several whole rows.
  void reduce_rows(BlockEvaluator& evaluator, int64_t first, int64_t count, int64_t begin, int64_t end,
                   Total* totals) const {
    for (int64_t at = begin; at < end; at += block_elements) {
      const int64_t run = std::min(block_elements, end - at);
      const auto* values = static_cast<const T*>(evaluator.evaluate((first * length_) + at, count * run));
      for (int64_t row = 0; row < count; ++row)
        totals[row] = Rule::combine(totals[row], fold(values + (row * run), run));
    }
  }

  void reduce_columns(BlockEvaluator& evaluator, int64_t first, int64_t count, int64_t begin, int64_t end,
                      Total* totals) const {
    const int64_t rows_in_block = count == outputs_ ? block_elements / count : 1;
    for (int64_t at = begin; at < end; at += rows_in_block) {
      const int64_t rows = std::min(rows_in_block, end - at);
      const auto* values = static_cast<const T*>(evaluator.evaluate((at * outputs_) + first, rows * count));
      for (int64_t row = 0; row < rows; ++row) combine_each(totals, values + (row * count), count);
    }
  }

  void store(int64_t first, int64_t count, const Total* totals) const {
    T* output = reinterpret_cast<T*>(kernel_.outputs[0].buffer) + kernel_.outputs[0].offset + first;
    const bool accumulates = kernel_.program->accumulates != 0;
    for (int64_t i = 0; i < count; ++i) {
      output[i] = static_cast<T>(accumulates ? Rule::combine(output[i], totals[i]) : totals[i]);
    }
  }

  const shunt_kernel& kernel_;
  int kept_rank_;
  int64_t outputs_;
  int64_t length_;
  bool by_columns_;
  int64_t group_;
  int64_t groups_;
  int64_t span_ = 0;
  int64_t spans_ = 0;
};

}  // namespace

void run_fused(const shunt_kernel& kernel) {
  const shunt_reduction reduction = kernel.program->reduction;
  if (reduction == SHUNT_REDUCE_NONE) {
    run_elementwise(kernel);
    return;
  }
  visit_type(kernel.outputs[0].dtype, [&]<class T>(T) {
    if (reduction == SHUNT_REDUCE_SUM) {
      Reduction<T, Sum>(kernel).run();
    } else {
      Reduction<T, Max>(kernel).run();
    }
  });
}

}  // namespace shunt::cpu
