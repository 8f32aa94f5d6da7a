#include "runtime/calibrate/calibration.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/base/stopwatch.hpp"
#include "core/expressions/expressions.hpp"
#include "core/fusion/fusion.hpp"
#include "core/operations/operations.hpp"
#include "core/partition/blocks.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "runtime/device/storage.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/profile/host_services.hpp"

namespace shunt {
namespace {

namespace ex = expression;

constexpr size_t mebibyte = size_t{1} << 20;

shunt_buffer* buffer_of(const Pool::Block& block) { return static_cast<shunt_buffer*>(block.get()); }

Expression operand(DType dtype, const Shape& shape) {
  return ex::data(dtype, shape, std::make_shared<Storage>());
}

Expression binary(shunt_opcode opcode, const Expression& a, const Expression& b) {
  return ex::elementwise("calibration", opcode, {a, b});
}

Expression bandwidth_bound(DType dtype, int64_t elements) {
  const Expression x = operand(dtype, {elements});
  return binary(SHUNT_OP_ADD, x, x);
}

// A mix of cheap and costly steps, as in a real formula.
Expression compute_bound(DType dtype, int64_t elements) {
  const Expression x = operand(dtype, {elements});
  Expression y = x;
  for (const shunt_opcode opcode : {SHUNT_OP_EXP, SHUNT_OP_LOG, SHUNT_OP_SQRT, SHUNT_OP_ERF}) {
    y = ex::elementwise("calibration", opcode, {y});
    y = binary(SHUNT_OP_DIVIDE, binary(SHUNT_OP_ADD, binary(SHUNT_OP_MULTIPLY, y, y), x), x);
  }
  return y;
}

Expression square_product(DType dtype, int64_t side) {
  return ex::matmul(operand(dtype, {side, side}), operand(dtype, {side, side}));
}

constexpr int64_t pattern_bytes = 4 * mebibyte;

/// Element `index` of the buffer that every sample reads.
double input_at(DType dtype, int64_t index) {
  const int64_t place = index % (pattern_bytes / static_cast<int64_t>(bytes_of(dtype)));
  return 0.5 + (static_cast<double>(place * 7919 % 1021) / 1021);
}

/// A kernel of some size, and one element of its result by plain arithmetic.
struct Sample {
  Expression (*make)(DType dtype, int64_t size);
  double (*element_at)(DType dtype, int64_t size, int64_t index);
};

constexpr Sample bandwidth_sample{
    bandwidth_bound, [](DType dtype, int64_t, int64_t index) { return 2 * input_at(dtype, index); }};

constexpr Sample compute_sample{compute_bound, [](DType dtype, int64_t, int64_t index) {
                                  const double x = input_at(dtype, index);
                                  const auto mix = [&](double y) { return ((y * y) + x) / x; };
                                  return mix(std::erf(mix(std::sqrt(mix(std::log(mix(std::exp(x))))))));
                                }};

double product_element(DType dtype, int64_t side, int64_t index) {
  const int64_t row_start = index / side * side;
  double sum = 0;
  for (int64_t i = 0; i < side; ++i)
    sum += input_at(dtype, row_start + i) * input_at(dtype, (i * side) + (index % side));
  return sum;
}

constexpr Sample product_sample{square_product, product_element};

/// Times kernels that read one buffer and write another.
class RateBenchmark {
 public:
  RateBenchmark(Device& device, const Effort& effort)
      : device_(device),
        effort_(effort),
        bytes_(buffer_bytes(device, effort, (device.on_host() ? 32 : 128) * mebibyte)),
        input_(allocate()),
        output_(allocate()) {}

  [[nodiscard]] int64_t capacity(DType dtype) const { return static_cast<int64_t>(bytes_ / bytes_of(dtype)); }

  // Zeros multiply faster than real data, and leftover bits may be subnormal, which is slower.
  template <class T>
  void fill() {
    std::vector<T> pattern(std::min<size_t>(bytes_, pattern_bytes) / sizeof(T));
    for (size_t i = 0; i < pattern.size(); ++i)
      pattern[i] = static_cast<T>(input_at(sizeof(T) == 8 ? float64 : float32, static_cast<int64_t>(i)));
    const size_t run_bytes = pattern.size() * sizeof(T);
    auto* source = reinterpret_cast<std::byte*>(pattern.data());
    if (device_.on_host()) {
      for (size_t at = 0; at < bytes_; at += run_bytes) {
        std::copy_n(source, run_bytes, static_cast<std::byte*>(input_.get()) + at);
      }
      return;
    }
    // With a pitch of 0, every row of the buffer comes from the same host memory.
    Stage stage;
    const auto length = static_cast<int64_t>(run_bytes);
    add_transfers(stage.uploads, {source, {length, 0}, buffer_of(input_), 1},
                  {0, length, static_cast<int64_t>(bytes_) / length, length});
    device_.run_stage(stage);
  }

  /// Nothing if the device cannot run it. Throws a DeviceError if it gets it wrong, since a library that
  /// refuses its calls would look as fast as can be.
  std::optional<RateCurve::Point> time(const Sample& sample, DType dtype, int64_t size) {
    const Expression expression = sample.make(dtype, size);
    const KernelGraph graph = fuse({&expression.node, 1});
    const Kernel& kernel = graph.kernels.front();
    if (!device_.supports(graph, kernel) || !suits_whole(graph, kernel, device_.limits()))
      return std::nullopt;
    try {
      const KernelCacheHidden hidden;
      device_.prepare(graph, kernel, true);
    } catch (const DeviceError& failure) {
      if (failure.status() != SHUNT_BAD_KERNEL) throw;
      device_.note_failure(failure, &kernel);
      return std::nullopt;
    }
    const std::vector<Binding> inputs(kernel.inputs.size(), {buffer_of(input_), {}});
    const Stage stage{.kernel =
                          std::make_unique<KernelCall>(graph, kernel, Box::whole(kernel.extents), inputs,
                                                       std::array{Binding{buffer_of(output_), {}}})};
    const Seconds seconds = fastest_of(effort_, [&] { device_.run_stage(stage); });
    // No smaller sample has left these right.
    const int64_t count = element_count(expression.shape);
    for (const int64_t index : {count - 1, count * 2 / 3}) {
      constexpr double tolerance =
          1e-3;  // for work that was not done; `shunt check` looks at the last digits
      if (std::abs((output_at(dtype, index) / sample.element_at(dtype, size, index)) - 1) < tolerance)
        continue;
      // Arrays have no other fallback, so there the kernel gives way to its lowered form.
      if (device_.on_host())
        device_.note_failure({SHUNT_BAD_KERNEL, wrong_in_calibration(kernel).what()}, &kernel);
      throw wrong_in_calibration(kernel);
    }
    return RateCurve::Point{work_of(kernel), seconds};
  }

 private:
  double output_at(DType dtype, int64_t index) {
    const auto read = [&](auto number) -> double {
      if (device_.on_host()) return static_cast<const decltype(number)*>(output_.get())[index];
      Stage stage;
      add_transfers(stage.downloads,
                    {.host = reinterpret_cast<std::byte*>(&number),
                     .buffer = buffer_of(output_),
                     .element_bytes = sizeof number,
                     .origin = -index},
                    {0, 1, 1, 1});
      device_.run_stage(stage);
      return number;
    };
    return dtype == float64 ? read(0.0) : read(0.0F);
  }

  Pool::Block allocate() {
    return device_.on_host() ? allocate_on_host_once(bytes_)
                             : device_.pool().take(bytes_, effort_.limit_bytes);
  }

  Device& device_;
  const Effort& effort_;
  size_t bytes_;
  Pool::Block input_;
  Pool::Block output_;
};

struct Sweep {
  const Operation& operation;
  const Sample& sample;
  int64_t first_size;
  int64_t growth;
  bool size_is_a_side;
};

void measure_rates(RateBenchmark& bench, const Sweep& sweep, DType dtype, const Effort& effort,
                   DeviceProfile& profile) {
  for (int64_t size = sweep.first_size; (sweep.size_is_a_side ? size * size : size) <= bench.capacity(dtype);
       size *= sweep.growth) {
    const std::optional<RateCurve::Point> point = bench.time(sweep.sample, dtype, size);
    if (!point) continue;  // it may be too small for the device's alignment
    profile.rates[{sweep.operation.name, dtype}].observe(point->work, point->seconds);
    // The smallest kernel does next to no work.
    if (profile.launch_latency == 0 || point->seconds < profile.launch_latency)
      profile.launch_latency = point->seconds;
    if (point->seconds > effort.longest_run && size > sweep.first_size * sweep.growth) return;
  }
}

std::set<RateKey> routines_of(const Device& device) {
  constexpr int64_t side = 1024;
  std::set<RateKey> routines;
  for (const Operation* operation : routine_operations()) {
    for (const DType dtype : blas_types) {
      const KernelGraph graph =
          graph_of({operation, dtype, operation->routine.usual_modes, side, side, side});
      if (device.supports(graph, graph.kernels.front())) routines.emplace(operation->name, dtype);
    }
  }
  return routines;
}

}  // namespace

DeviceError wrong_in_calibration(const Kernel& kernel) {
  return {SHUNT_FAILED, "it got " + description_of(kernel) + " wrong while it was being measured"};
}

size_t buffer_bytes(const Device& device, const Effort& effort, size_t wanted) {
  const size_t room = std::min<size_t>(device.memory_bytes(), effort.limit_bytes) / 4;
  // The link is timed with both in one buffer.
  const size_t largest =
      device.limits().largest_buffer_bytes != 0 ? device.limits().largest_buffer_bytes / 2 : room;
  return std::min(wanted, std::bit_floor(std::max<size_t>(std::min(room, largest), 256)));
}

Seconds fastest_of(const Effort& effort, const std::function<void()>& run) {
  Seconds fastest = std::numeric_limits<Seconds>::infinity();
  for (int i = 0; i <= effort.repeats; ++i) {
    effort.checkpoint();
    const Stopwatch stopwatch;
    run();
    fastest = std::min(fastest, stopwatch.elapsed());
    // On a slow device one more run would cost more than the noise that it removes.
    if (i > 0 && fastest > 4 * effort.longest_run) break;
  }
  return fastest;
}

KernelGraph sample_product(DType dtype, int64_t side) {
  return graph_of({&gemm_operation, dtype, "NN", side, side, side});
}

KernelGraph sample_formula(DType dtype, int64_t elements) {
  return fuse(std::array{compute_bound(dtype, elements).node});
}

KernelGraph sample_sum(DType dtype, int64_t elements) {
  return fuse(std::array{
      ex::reduce("calibration", SHUNT_REDUCE_SUM, bandwidth_bound(dtype, elements), {0}, false).node});
}

DeviceProfile measure_device(Device& device, const Effort& effort) {
  DeviceProfile profile{.routines = routines_of(device)};
  RateBenchmark bench(device, effort);
  const uint64_t largest_extent = device.limits().largest_extent;
  const auto smallest_side =
      static_cast<int64_t>(largest_extent != 0 ? std::bit_floor(std::min<uint64_t>(largest_extent, 32)) : 32);
  for (const DType dtype : {float64, float32}) {
    dtype == float64 ? bench.fill<double>() : bench.fill<float>();
    measure_rates(bench, {gemm_operation, product_sample, smallest_side, 2, true}, dtype, effort, profile);
    measure_rates(bench, {fused_operation, compute_sample, 16, 4, false}, dtype, effort, profile);
  }
  if (const auto point = bench.time(bandwidth_sample, float32, bench.capacity(float32))) {
    const double bytes = 2.0 * static_cast<double>(bench.capacity(float32)) * sizeof(float);
    profile.memory_bytes_per_second =
        bytes / std::max(point->seconds - profile.launch_latency, point->seconds / 2);
  }
  device.one_off_costs().report_to(profile);
  return profile;
}

LinkProfile measure_link(Device& device, const Effort& effort, Staging staging) {
  size_t bytes = buffer_bytes(device, effort, 128 * mebibyte);
  const Pool::Block host = allocate_on_host_once(2 * bytes);
  const Pool::Block buffer = device.pool().take(2 * bytes, effort.limit_bytes);
  const Route route{static_cast<std::byte*>(host.get()), {}, buffer_of(buffer), 1};
  // Uploads read the first half of the memory and downloads write the second. Neither waits for the other.
  const auto time = [&](size_t up, size_t down, bool bypasses_cache) {
    const auto run_of = [](size_t offset, size_t length) {
      return Region{static_cast<int64_t>(offset), static_cast<int64_t>(length), 1,
                    static_cast<int64_t>(length)};
    };
    std::array<Stage, 2> stages;
    if (down > 0) add_transfers(stages[0].downloads, route, run_of(bytes, down));
    if (up > 0) add_transfers(stages[1].uploads, route, run_of(0, up));
    size_t committed = 0;
    staging.bypasses_cache = bypasses_cache;
    return fastest_of(effort, [&] { device.run_stages(stages, committed, staging); });
  };

  LinkProfile link{.latency = (time(8, 0, false) + time(0, 8, false)) / 2};
  const size_t sample = std::min(bytes, 2 * slot_bytes);
  if (time(0, sample, false) > effort.longest_run / 2) bytes = sample;  // a slow link needs no more
  CopyThreads& copy_threads = CopyThreads::instance();
  copy_threads.finish(copy_threads.start_touching(route.host, 2 * bytes));

  const auto rate = [&](size_t up, size_t down, bool bypasses_cache) {
    return static_cast<double>(up + down) / time(up, down, bypasses_cache);
  };
  const double through_cache = rate(bytes, bytes, false);
  const double past_cache = rate(bytes, bytes, true);
  link.staging = {staging.slots, staging.threads, past_cache > through_cache};
  link.both_bytes_per_second = std::max(through_cache, past_cache);
  link.upload_bytes_per_second = rate(bytes, 0, link.staging.bypasses_cache);
  link.download_bytes_per_second = rate(0, bytes, false);
  // A server's cache may hold all of this memory. So each copy reads what the last one wrote past the cache.
  const size_t part = std::min(bytes / 4, slot_bytes);
  std::byte* from = route.host;
  std::byte* to = route.host + bytes;
  const auto copy_back = [&] {
    copy_part({to, part, from, part, part, 1, true}, 0, part);
    std::swap(from, to);
  };
  copy_back();
  link.core_bytes_per_second = static_cast<double>(part) / fastest_of(effort, copy_back);
  return link;
}

}  // namespace shunt
