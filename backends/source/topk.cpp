// The launches of kernels/topk.cl.
#include <algorithm>
#include <cmath>
#include <kernel_texts.hpp>
#include <shunt/programs.hpp>
#include <utility>

#include "backends/source/job.hpp"

namespace shunt::source {
namespace {

using plugin::parts_of;

constexpr int64_t threads = most_group_threads;
// As many as can hold their entries in local memory at once.
constexpr int64_t groups_for_each_unit = 4;
// For a guess at the k-th best. They are read in runs of neighbours, as memory delivers them.
constexpr int64_t samples = 4096;
constexpr int64_t neighbours = 8;

/// Among the samples of a span, the rank of one that k elements are very likely to beat, even if neighbours
/// are alike. 0 if a guess would not pay.
int64_t rank_to_guess(int64_t span, int64_t k) {
  const double expected = static_cast<double>(k * samples) / static_cast<double>(span);
  const int64_t rank = static_cast<int64_t>(expected + (4 * std::sqrt(expected))) + neighbours;
  return span >= 8 * samples && rank <= threads / 2 ? rank : 0;
}

int64_t entry_bytes(shunt_dtype dtype) { return shunt_dtype_bytes(dtype) == 8 ? 12 : 8; }
int64_t capacity_for(shunt_dtype dtype) { return shunt_dtype_bytes(dtype) == 8 ? 2048 : 4096; }

// An entry has 32 bits for its index, and a thread may count a little past the end.
bool supports(const shunt_kernel& kernel) {
  return kernel.inputs[0].shape[1] <= int64_t{UINT32_MAX} - (int64_t{1} << 16) &&
         kernel.inputs[0].shape[0] <= INT32_MAX;
}

std::string key_of(const shunt_kernel& kernel) { return {'t', static_cast<char>(kernel.inputs[0].dtype)}; }

const char* bits_of_infinity(shunt_dtype dtype) {
  switch (dtype) {
    case SHUNT_FLOAT16: return "0x7C00";
    case SHUNT_BFLOAT16: return "0x7F80";
    case SHUNT_FLOAT32: return "0x7F800000u";
    case SHUNT_FLOAT64: return "((u64)0x7FF << 52)";
    default: return "0";
  }
}

std::string source_of(const shunt_kernel& kernel) {
  const shunt_dtype dtype = kernel.inputs[0].dtype;
  return text::basics + define("BITS", "u" + std::to_string(8 * shunt_dtype_bytes(dtype))) +
         define("SIGN", "(BITS)((BITS)1 << (8 * sizeof(BITS) - 1))") +
         define("INFINITE", bits_of_infinity(dtype)) + define("GROUP_SIZE", std::to_string(threads)) +
         define("CAPACITY", std::to_string(capacity_for(dtype))) +
         define("GROUPS_AT_ONCE", std::to_string(groups_for_each_unit)) +
         define("SAMPLES", std::to_string(samples)) + define("NEIGHBOURS", std::to_string(neighbours)) +
         text::topk;
}

class Launches {
 public:
  Launches(const shunt_kernel& kernel, const LaunchLimits& limits)
      : x_(kernel.inputs[0]),
        values_(kernel.outputs[0]),
        indices_(kernel.outputs[1]),
        enough_groups_(limits.compute_units * groups_for_each_unit) {}

  Job job() && {
    if (length_ <= threads) {
      add_with_outputs("rank_short_rows", parts_of(rows_, threads / length_), length_, {rows_});
    } else if (k_ <= chunk_) {
      select_in_stages();
    } else {
      select_by_digits();
    }
    job_.scratch_bytes = static_cast<size_t>((entries_ + 1) * entry_bytes(x_.dtype));
    return std::move(job_);
  }

 private:
  void add(const char* function, int64_t groups, std::vector<Argument> arguments,
           std::initializer_list<Argument> more = {}) {
    arguments.insert(arguments.end(), more);
    job_.launches.push_back({function, groups, threads, std::move(arguments)});
  }

  void add_with_outputs(const char* function, int64_t groups, int64_t length,
                        std::initializer_list<Argument> more) {
    add(function, groups,
        {x_.buffer, x_.offset, x_.strides[0], length, values_.buffer, values_.offset, indices_.buffer,
         indices_.offset, k_},
        more);
  }

  /// Where they begin in the scratch memory.
  int64_t take_entries(int64_t count) { return std::exchange(entries_, entries_ + count); }

  void select_in_stages() {
    const int64_t shortest_span = std::max(2 * chunk_, 8 * k_);
    int64_t from = -1;
    for (int64_t length = length_, splits = 0; splits != 1; length = splits * k_) {
      splits = std::max<int64_t>(1, std::min(enough_groups_ / rows_, length / shortest_span));
      const int64_t to = take_entries(splits > 1 ? rows_ * splits * k_ : 0);
      const int64_t rank = from < 0 ? rank_to_guess(length / splits, k_) : 0;
      add_with_outputs("select_in_one_pass", rows_ * splits, length,
                       {Argument::scratch(), std::exchange(from, to), to, splits, rank});
    }
  }

  void select_by_digits() {
    const Argument scratch = Argument::scratch();
    constexpr int64_t entries_in_a_search = 144;  // room for a RowSearch
    take_entries(rows_ * entries_in_a_search);
    int64_t from = take_entries(rows_ * k_);
    int64_t to = take_entries(rows_ * k_);
    const int64_t splits = std::min(parts_of(2 * enough_groups_, rows_), parts_of(length_, chunk_));
    const std::vector<Argument> over_elements{x_.buffer, x_.offset, x_.strides[0], length_,
                                              k_,        scratch,   splits};

    add("begin_search", rows_, {scratch, length_});
    for (int64_t digit = 0; digit < entry_bytes(x_.dtype) && k_ < length_; ++digit) {
      add("count_digits", rows_ * splits, over_elements);
      add("fix_digit", rows_, {scratch, k_});
    }
    add("collect", rows_ * splits, over_elements, {scratch, from});
    add("sort_runs", rows_ * parts_of(k_, chunk_), {scratch, from, k_});
    for (int64_t run = chunk_; run < k_; run *= 2) {
      add_with_outputs("merge_runs", parts_of(rows_ * k_, threads), length_, {scratch, from, to, rows_, run});
      std::swap(from, to);
    }
  }

  const shunt_tensor &x_, &values_, &indices_;
  int64_t enough_groups_;
  int64_t rows_ = x_.shape[0], length_ = x_.shape[1], k_ = values_.shape[1];
  int64_t chunk_ = capacity_for(x_.dtype) / 2;
  int64_t entries_ = 0;
  Job job_;
};

Job job_for(const shunt_kernel& kernel, const LaunchLimits& limits) { return Launches(kernel, limits).job(); }

}  // namespace

constinit const Generator topk{supports, key_of, source_of, job_for};

}  // namespace shunt::source
