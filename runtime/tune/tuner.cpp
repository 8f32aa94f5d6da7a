#include "runtime/tune/tuner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <list>

#include "core/base/text.hpp"
#include "planner/cost_model.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/tune/kernel_benchmark.hpp"

namespace shunt {
namespace {

using enum KernelBenchmark::Data;

constexpr int repeats = 3;
constexpr const char* out_of_time = "the budget was spent";

std::string text_of(const LaunchShape& shape) {
  const std::string threads = shape.group_threads > 0
                                  ? fmt::format("up to {} threads in a group", shape.group_threads)
                                  : "the usual groups";
  return shape.group_percent > 0 ? fmt::format("{}, {}% as many", threads, shape.group_percent) : threads;
}

/// Tries each candidate for one member of `best` in turn. `seconds` is the time of `best` as it stands.
template <class Settings, class Member, class Time>
void improve(Settings& best, Seconds& seconds, Member Settings::* member,
             std::initializer_list<Member> candidates, const Time& time) {
  // A smaller gain is within the noise of a timing.
  constexpr double clear_gain = 0.96;
  for (const Member& candidate : candidates) {
    Settings tried = best;
    tried.*member = candidate;
    // A gain must hold against new timings of the best in between, or it may be noise.
    constexpr int confirmations = 2;
    Seconds slowest = tried == best ? seconds : time(tried);
    for (int round = 0; round < confirmations && slowest < clear_gain * seconds; ++round) {
      seconds = std::min(seconds, time(best));
      slowest = std::max(slowest, time(tried));
    }
    if (slowest >= clear_gain * seconds) continue;
    best = tried;
    seconds = slowest;
  }
}

class DeviceTuner {
 public:
  DeviceTuner(Runtime& runtime, const Options& options, Device& device, Seconds budget,
              std::function<void(double, const std::string&)> progress, std::vector<Tuned>& results)
      : runtime_(runtime),
        options_(options),
        device_(device),
        profile_(*device.profile()),
        budget_(budget),
        progress_(std::move(progress)),
        results_(results) {}

  void tune_on_samples() {
    if (!device_.on_host()) {
      tune_ring();
      tune_together({sized(sample_product, 2), sized(sample_formula, 4)},
                    {sized(sample_formula, 4), sized(sample_sum, 4)}, profile_.tuning);
    }
    constexpr std::array names{"gemm", "syrk", "trsm",  "potrf", "getrf",
                               "gesv", "posv", "geqrf", "syevd", "gesdd"};
    time_sizes("gemm", float32, 0.3);
    for (size_t i = 0; i < names.size(); ++i)
      time_sizes(names.at(i), float64, 0.35 + (0.65 * static_cast<double>(i) / names.size()));
    publish();
  }

  void tune_on(const std::vector<KernelGraph>& graphs) {
    std::set<RateKey> searched;
    for (size_t i = 0; i < graphs.size(); ++i) {
      const Kernel& kernel = graphs[i].kernels.front();
      const RateKey key{timing_class_of(kernel), kernel.dtype};
      tell(static_cast<double>(i) / static_cast<double>(graphs.size()), description_of(kernel));
      if (!device_.supports(graphs[i], kernel)) continue;
      if (!KernelBenchmark::is_faithful(graphs[i]) || !has_time_for(graphs[i])) {
        results_.push_back(
            {device_.id(), description_of(kernel), 0, 0,
             KernelBenchmark::is_faithful(graphs[i]) ? out_of_time : "its time depends on its data"});
        continue;
      }
      // A class has one tuning, which is found at the size that matters most.
      if (!device_.on_host() && is_worth_learning(kernel) && searched.insert(key).second) {
        const std::vector<KernelGraph> none;
        const bool is_generated = !kernel.operation->is_routine() && !kernel.operation->is_product();
        Tuning& tuning = profile_.tunings.try_emplace(key, profile_.tuning).first->second;
        tune_together(kernel.may_be_tiled() ? std::vector{graphs[i]} : none,
                      is_generated ? std::vector{graphs[i]} : none, tuning);
      }
      const Seconds before = expected(graphs[i]);
      if (const std::optional<Seconds> seconds = time_and_keep(graphs[i])) {
        results_.push_back(
            {device_.id(), "expected time of " + description_of(kernel), before, *seconds, "measured"});
      }
    }
    publish();
  }

 private:
  void tell(double fraction, const std::string& doing) const {
    progress_(std::max(fraction, clock_.elapsed() / budget_), doing);
  }
  void publish() { device_.set_profile(std::make_shared<DeviceProfile>(profile_)); }
  [[nodiscard]] bool has_time_for(Seconds seconds) const { return clock_.elapsed() + seconds < budget_; }
  [[nodiscard]] bool has_time_for(const KernelGraph& graph) const {
    return has_time_for((repeats + 2) * expected(graph));
  }

  /// From host memory to host memory.
  [[nodiscard]] Seconds expected(const KernelGraph& graph) const {
    const std::shared_ptr<const Corrections> corrections = device_.history().corrections();
    return make_plan({.graph = graph,
                      .devices = {{&profile_, INFINITY, 1, corrections.get()}},
                      .allowed = {DeviceSet(1)},
                      .locations = std::vector(graph.values.size(), Problem::Location{true})})
        .seconds;
  }

  /// Long enough to time, on any device.
  [[nodiscard]] KernelGraph sized(KernelGraph (*sample)(DType, int64_t), int64_t growth) const {
    constexpr Seconds long_enough = 4e-3;
    constexpr double most_bytes = 200e6;
    for (int64_t size = 256;; size *= growth) {
      KernelGraph graph = sample(float32, size);
      if (expected(graph) > long_enough || bytes_to_run_whole(graph, graph.kernels.front()) > most_bytes)
        return graph;
    }
  }

  void tune_ring() {
    tell(0, "ring slots and copy threads");
    const Effort effort{.limit_bytes = options_.memory_limit.of(device_.memory_bytes())};
    std::map<std::pair<int, int>, LinkProfile> links;
    const auto time = [&](const Staging& staging) -> Seconds {
      if (!has_time_for(0)) return INFINITY;
      const LinkProfile link = links[{staging.slots, staging.threads}] =
          measure_link(device_, effort, staging);
      constexpr double gibibyte = 1 << 30;
      return (transfer_time(link, gibibyte, 0) + transfer_time(link, gibibyte / 2, gibibyte / 2)) / 2;
    };
    const Staging old = profile_.link.value_or(LinkProfile{}).staging;
    Staging best = old;
    const Seconds before = time(best);
    Seconds after = before;
    const int cores = usable_cores();
    improve<Staging, int>(best, after, &Staging::slots, {2, 3, 4, 6, Staging::most_slots}, time);
    improve<Staging, int>(best, after, &Staging::threads, {0, 3 * cores / 4, cores / 2, cores / 3}, time);
    if (best != old) profile_.link = links.at({best.slots, best.threads});
    if (best == old) after = before;
    publish();
    add_result(
        "moving 1 GiB", before, after,
        fmt::format("{} ring slots, {} copy threads", best.slots, best.threads > 0 ? best.threads : cores));
  }

  void add_result(const std::string& work, Seconds before, Seconds after, const std::string& note) {
    if (std::isfinite(before)) return results_.push_back({device_.id(), work, before, after, note});
    results_.push_back(
        {device_.id(), work, 0, 0, has_time_for(0) ? "it does not fit, or failed" : out_of_time});
  }

  /// Searches for the settings that give the graphs the least geometric mean of their times.
  template <class Search>
  void search(const std::vector<KernelGraph>& graphs, KernelBenchmark::Data data,
              const Search& improve_with) {
    std::list<KernelBenchmark> benchmarks;
    std::string work;
    for (const KernelGraph& graph : graphs) {
      if (!device_.supports(graph, graph.kernels.front())) continue;
      benchmarks.emplace_back(graph, options_, runtime_.inventory().cpu(), runtime_.calibrator());
      work += (work.empty() ? "" : " and ") + description_of(graph.kernels.front());
    }
    if (benchmarks.empty()) return;
    const auto time = [&]() -> Seconds {
      publish();
      double product = 1;
      for (KernelBenchmark& benchmark : benchmarks) {
        const auto timing =
            has_time_for(benchmark.graph()) ? benchmark.time(device_, data, repeats) : std::nullopt;
        product *= timing ? timing->fastest : INFINITY;
      }
      return std::pow(product, 1 / static_cast<double>(benchmarks.size()));
    };
    const Seconds before = time();
    Seconds after = before;
    const DeviceProfile old = profile_;
    const std::string note = std::isfinite(before) ? improve_with(after, time) : "";
    if (profile_.tuning == old.tuning && profile_.tunings == old.tunings)
      after = before;  // any difference is noise
    publish();
    add_result(work + (data == on_host ? ", host to host" : ", on the device"), before, after, note);
  }

  /// `tuning` lies in the profile.
  void tune_together(const std::vector<KernelGraph>& for_tiles, const std::vector<KernelGraph>& for_shapes,
                     Tuning& tuning) {
    search(for_shapes, on_device, [&](Seconds& seconds, const auto& time) {
      LaunchShape best = tuning.shape;
      const auto time_with = [&](const LaunchShape& shape) {
        tuning.shape = shape;
        return time();
      };
      improve<LaunchShape, int64_t>(best, seconds, &LaunchShape::group_threads, {0, 128, 64, 32}, time_with);
      improve<LaunchShape, int64_t>(best, seconds, &LaunchShape::group_percent, {0, 50, 200, 400}, time_with);
      return text_of(tuning.shape = best);
    });
    search(for_tiles, on_host, [&](Seconds& seconds, const auto& time) {
      Tuning best = tuning;
      improve<Tuning, size_t>(best, seconds, &Tuning::tile_bytes,
                              {4 << 20, 2 << 20, 1 << 20, 8 << 20, 16 << 20}, [&](const Tuning& tried) {
                                tuning = tried;
                                return time();
                              });
      tuning = best;
      return "tiles of " + format_bytes(best.tile_bytes);
    });
  }

  /// Gives its time from host to host.
  std::optional<Seconds> time_and_keep(const KernelGraph& graph) {
    if (!has_time_for(graph)) return std::nullopt;
    KernelBenchmark benchmark(graph, options_, runtime_.inventory().cpu(), runtime_.calibrator());
    const Kernel& kernel = benchmark.kernel();
    const RateKey key{timing_class_of(kernel), kernel.dtype};
    constexpr Seconds long_enough_to_be_steady = 0.1;
    const auto keep = [&](KernelBenchmark::Data data) -> std::optional<Seconds> {
      const auto timing =
          benchmark.time(device_, data, expected(graph) > long_enough_to_be_steady ? 1 : repeats);
      if (!timing) return std::nullopt;
      if (timing->modelled > 0) profile_.timings[key].set(timing->modelled, timing->usual);
      device_.history().overrule(key, timing->modelled, timing->usual);
      return timing->usual;
    };
    if (!device_.on_host() && !kernel.operation->is_routine()) keep(on_device);
    const std::optional<Seconds> seconds = keep(on_host);
    publish();
    return seconds;
  }

  void time_sizes(const char* name, DType dtype, double fraction) {
    const Operation& operation = routine_named(name);
    const bool has_few_sides = std::string_view(name).ends_with("sv");
    constexpr int64_t largest = 8192;
    constexpr Seconds long_enough = 40e-3;
    for (int64_t n = 256; n <= largest; n *= 2) {
      const KernelGraph graph =
          graph_of({&operation, dtype, operation.routine.usual_modes, n, n, has_few_sides ? 1 : n});
      tell(fraction, description_of(graph.kernels.front()));
      if (!device_.supports(graph, graph.kernels.front()) ||
          time_and_keep(graph).value_or(INFINITY) > long_enough)
        return;
    }
  }

  Runtime& runtime_;
  const Options& options_;
  Device& device_;
  DeviceProfile profile_;
  Seconds budget_;
  Stopwatch clock_;
  std::function<void(double, const std::string&)> progress_;
  std::vector<Tuned>& results_;
};

}  // namespace

std::vector<Tuned> tune_machine(Runtime& runtime, const TuneRequest& request) {
  const std::shared_ptr<const Options> options = runtime.options();
  Seconds left = request.budget;
  std::vector<Tuned> results;
  double begun = 0;
  double count = 1;
  const auto tell = [&](const Device& device, double fraction, const std::string& doing) {
    if (request.progress)
      request.progress((begun - 1 + std::min(fraction, 1.0)) / count, device.id() + ": " + doing);
  };
  const auto begin = [&](Device& device) {
    count = std::max(++begun, static_cast<double>(usable_devices(runtime.inventory(), *options).size()));
    tell(device, 0, "measuring");
  };
  const auto refine = [&](Device& device) {
    constexpr double for_measuring = 0.15;
    const Stopwatch clock;
    const Seconds budget = std::max(1e-9, left) / (count - begun + 1);
    DeviceTuner tuner(
        runtime, *options, device, budget,
        [&](double fraction, const std::string& doing) {
          tell(device, std::lerp(for_measuring, 1.0, fraction), doing);
        },
        results);
    request.kernels ? tuner.tune_on(*request.kernels) : tuner.tune_on_samples();
    left -= clock.elapsed();
  };
  runtime.calibrator().tune(*options,
                            request.kernels ? Calibrator::Depth::what_is_missing : Calibrator::Depth::full,
                            begin, refine);
  return results;
}

}  // namespace shunt
