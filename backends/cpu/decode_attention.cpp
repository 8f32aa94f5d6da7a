#include <cfloat>
#include <cmath>
#include <shunt/programs.hpp>

#include "backends/cpu/array_operations.hpp"
#include "backends/cpu/dispatch.hpp"
#include "backends/cpu/elements.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

// Few enough that a float32 sum stays accurate. Splits are combined in float64.
constexpr int64_t rows_in_split = 512;

/// A sequence's rows are its window, from the start on, and then its compressed rows.
struct Sequence {
  int64_t start;
  int64_t window_length;
  int64_t length;
  int64_t first_split;

  [[nodiscard]] int64_t splits() const { return plugin::parts_of(length, rows_in_split); }
};

class Decoder {
 public:
  explicit Decoder(const shunt_kernel& kernel) : a_(kernel) {
    int64_t splits = 0;
    for (int64_t index = 0; index < a_.sequences; ++index) {
      const auto within = [&](const plugin::Attention::Span& span, int64_t most) {
        return std::clamp<int64_t>(span.each != nullptr ? *element_of<int64_t>(*span.each, index) : span.all,
                                   0, most);
      };
      const int64_t window_length = within(a_.window_length, a_.window.shape[1]);
      sequences_.push_back({within(a_.start, a_.window.shape[1]), window_length,
                            window_length + within(a_.compressed_length, a_.compressed.shape[1]), splits});
      splits += sequences_.back().splits();
      sequence_of_split_.resize(static_cast<size_t>(splits), index);
      elements_ += sequences_.back().length * a_.heads * a_.width;
    }
    partials_.resize(static_cast<size_t>(splits * a_.heads * (a_.width + 2)));
  }

  void run() {
    run_tasks(std::ssize(sequence_of_split_), elements_, [&](int64_t begin, int64_t end) {
      std::vector<float> widened(static_cast<size_t>(AttentionStep::most_rows * a_.width));
      for (int64_t split = begin; split < end; ++split) attend_to(split, widened.data());
    });
    run_tasks(a_.sequences * a_.heads, std::ssize(partials_), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) combine(i / a_.heads, i % a_.heads);
    });
  }

 private:
  /// The highest score, the weight, and then the sum.
  float* partial(int64_t split, int64_t head) {
    return &partials_[static_cast<size_t>(((split * a_.heads) + head) * (a_.width + 2))];
  }

  const float* row_of(int64_t index, int64_t row, float* room) const {
    const Sequence& sequence = sequences_[static_cast<size_t>(index)];
    const bool in_window = row < sequence.window_length;
    const shunt_tensor& cache = in_window ? a_.window : a_.compressed;
    const int64_t place = in_window ? (sequence.start + row) % cache.shape[1] : row - sequence.window_length;
    const void* stored = element_of(cache, (index * cache.strides[0]) + (place * cache.strides[1]));
    if (cache.dtype == SHUNT_FLOAT32) return static_cast<const float*>(stored);
    widest_instruction_set().loop_for(SHUNT_OP_CAST, SHUNT_FLOAT32, cache.dtype)(room, &stored, a_.width);
    return room;
  }

  void attend_to(int64_t split, float* widened) {
    const int64_t index = sequence_of_split_[static_cast<size_t>(split)];
    const Sequence& sequence = sequences_[static_cast<size_t>(index)];
    for (int64_t head = 0; head < a_.heads; ++head) *partial(split, head) = -FLT_MAX;
    const int64_t begin = (split - sequence.first_split) * rows_in_split;
    const int64_t end = std::min(sequence.length, begin + rows_in_split);
    for (int64_t first = begin; first < end; first += AttentionStep::most_rows) {
      const int64_t count = std::min(AttentionStep::most_rows, end - first);
      std::array<const float*, AttentionStep::most_rows> rows{};
      std::array<float, AttentionStep::most_rows> mask{};
      for (int64_t i = 0; i < count; ++i) {
        rows[i] = row_of(index, first + i, widened + (i * a_.width));
        const int64_t compressed_row = first + i - sequence.window_length;
        if (a_.mask != nullptr && compressed_row >= 0)
          mask[i] = *element_of<float>(*a_.mask, (index * a_.mask->strides[0]) + compressed_row);
      }
      for (int64_t head = 0; head < a_.heads; ++head) {
        float* state = partial(split, head);
        widest_instruction_set().attend(
            {element_of<float>(a_.q, (index * a_.q.strides[0]) + (head * a_.q.strides[1])), rows.data(),
             mask.data(), count, a_.width, state, state + 1, state + 2});
      }
    }
  }

  void combine(int64_t index, int64_t head) {
    const Sequence& sequence = sequences_[static_cast<size_t>(index)];
    const int64_t end = sequence.first_split + sequence.splits();
    const double sink = *element_of<float>(a_.sinks, (index * a_.sinks.strides[0]) + head);
    double highest = std::fmax(sink, -FLT_MAX);
    for (int64_t split = sequence.first_split; split < end; ++split)
      highest = std::max<double>(highest, *partial(split, head));  // std::fmax here crashes GCC 12 on Arm
    double weight = std::exp(sink - highest);
    std::vector<double> sum(static_cast<size_t>(a_.width));
    for (int64_t split = sequence.first_split; split < end; ++split) {
      const float* state = partial(split, head);
      const double rescale = std::exp(state[0] - highest);
      weight += rescale * state[1];
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += rescale * state[2 + i];
    }
    std::ranges::transform(sum, element_of<float>(a_.out, ((index * a_.heads) + head) * a_.width),
                           [&](double each) { return static_cast<float>(each / weight); });
  }

  plugin::Attention a_;
  std::vector<Sequence> sequences_;
  std::vector<int64_t> sequence_of_split_;
  int64_t elements_ = 0;
  std::vector<float> partials_;
};

}  // namespace

void run_decode_attention(const shunt_kernel& kernel) { Decoder(kernel).run(); }

}  // namespace shunt::cpu
