// Times array programs from host memory to host memory, placed by shunt and forced to each device, and prints
// a line of JSON for each.
//
//     bench_cases PATTERN PLACEMENT...
#include <fnmatch.h>

#include <cstdio>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "black_scholes.hpp"
#include "bootstrap.hpp"
#include "mandelbrot.hpp"
#include "metropolis.hpp"
#include "nbody.hpp"
#include "timing.hpp"

using namespace shunt;

namespace {

struct Case {
  std::string name;
  /// Borrows its data anew, so that none of it is on a device, and gives a checksum.
  std::function<double()> run;
};

class Cases {
 public:
  Cases() {
    for (const int64_t power : {10, 14, 18, 22, 26}) {
      add(
          "black_scholes", power,
          [=, this] {
            const int64_t n = int64_t{1} << power;
            return read(
                call_price(data({n}), data({n}, 1), data({n}, 2), Options::rate, Options::volatility));
          },
          "2^");
    }
    for (const int64_t power : {12, 25}) {
      add(
          "a*b+c", power,
          [=, this] { return read(data({1 << power}) * data({1 << power}, 1) + data({1 << power}, 2)); },
          "2^");
    }
    add("sum", 26, [this] { return read(sum(data({1 << 26}))); }, "2^");
    add("mean of log", 27, [this] { return read(mean(log(data({1 << 27})))); }, "2^");
    add("mean of log erf", 27, [this] { return read(mean(log(erf(data({1 << 27}))))); }, "2^");
    add(
        "gamma likelihood", 27,
        [this] {
          const Array x = data({1 << 27});
          return read(mean((1.5 * log(x)) - pow(x, 1.3)));
        },
        "2^");
    add("topk of 32768 x", 1024, [this] { return read(topk(data({1024, 32768}), 64).values); });
    for (const int64_t n : {64, 512, 2048})
      add("matmul", n, [=, this] { return read(matmul(data({n, n}), data({n, n}, 1))); });
    for (const int64_t n : {32, 1024})
      add("mandelbrot", n, [=, this] { return read(astype(mandelbrot({n}), float64)); });
    for (const int64_t n : {128, 8192})
      add("nbody", n, [=, this] { return read(abs(accelerations(data({3, n}), data({n}, 1)))); });
    for (const int64_t n : {8, 4096}) {
      add("metropolis", n, [=, this] {
        return read(metropolis(borrow(logistic_.x, {terms, rows}), borrow(logistic_.y), {n, 5}));
      });
    }
    for (const int64_t n : {40, 20'000}) {
      add("bootstrap", n,
          [=, this] { return read(bootstrap(borrow(linear_.x, {terms, rows}), borrow(linear_.y), n, 1)); });
    }
  }

  std::vector<Case> all;

 private:
  void add(const std::string& name, int64_t size, std::function<double()> run, const char* before_size = "") {
    all.push_back({name + " " + before_size + std::to_string(size), std::move(run)});
  }

  /// From 0.5 to 1.5. The three parts do not overlap.
  Array data(const Shape& shape, size_t part = 0) {
    constexpr size_t part_length = size_t{1} << 26;
    if (numbers_.empty()) {
      const Placement on_the_host("cpu");
      random::Generator generator(1);
      numbers_ = (random::uniform(generator, {3 * part_length}) + 0.5).to_vector<double>();
    }
    const int64_t count = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
    return borrow(std::span(numbers_).subspan(part * part_length, static_cast<size_t>(count)), shape);
  }

  double read(Array result) {
    const auto count = static_cast<size_t>(result.size());
    if (results_.size() < count) results_.resize(count);
    std::move(result).copy_to(std::span(results_).first(count));
    double checksum = 0;
    for (size_t i = 0; i < count; i += 1 + (count / 16)) checksum += std::exchange(results_[i], 0);
    return checksum;
  }

  std::vector<double> numbers_;
  std::vector<double> results_;
  Observations linear_ = linear_observations();
  Observations logistic_ = logistic_observations();
};

/// The report's totals.
struct Totals {
  Totals() {
    for (const Report::Operation& row : report().operations) {
      seconds += row.seconds;
      predicted += row.predicted_seconds;
      calls[row.device] += row.calls;
    }
  }

  double seconds = 0;
  double predicted = 0;
  std::map<std::string, uint64_t> calls;
};

/// Makes at least `least_calls`, and gives their times.
std::vector<double> run_for(const Case& each, double seconds, size_t least_calls, double expected) {
  std::vector<double> times;
  for (const double began = now(); times.size() < least_calls || now() < began + seconds;) {
    const double start = now();
    const double checksum = each.run();
    times.push_back(now() - start);
    if (!(std::abs(checksum - expected) <= 1e-6 * std::abs(expected)))
      throw std::runtime_error(each.name + " gave two results");
  }
  return times;
}

void measure(const Case& each, const std::vector<std::string>& placements) {
  double expected = 0;
  {
    const Placement on(placements.back());  // which starts the device and compiles
    expected = each.run();
  }
  constexpr double warm_up = 0.15;
  constexpr double turn = 0.04;
  run_for(each, warm_up, 4, expected);
  std::map<std::string, std::vector<double>> times;
  double measured = 0;
  double predicted = 0;
  std::set<std::string> used;
  for (int round = 0; round < 3; ++round) {
    for (const std::string& placement : placements) {
      const Placement on(placement);
      Totals before;
      std::ranges::copy(run_for(each, turn, 1, expected), std::back_inserter(times[placement]));
      if (!placement.empty()) continue;
      const Totals after;
      measured += after.seconds - before.seconds;
      predicted += after.predicted - before.predicted;
      for (const auto& [device, calls] : after.calls) {
        if (calls > before.calls[device]) used.insert(device);
      }
    }
  }
  std::string devices;
  for (const std::string& device : used) devices += (devices.empty() ? "" : " and ") + device;
  std::printf(R"({"name": "%s", "devices": "%s", "predicted_over_measured": %g, "seconds": {)",
              each.name.c_str(), devices.c_str(), predicted / measured);
  for (auto& [placement, all] : times) {
    std::ranges::sort(all);
    std::printf(R"(%s"%s": %g)", placement.empty() ? "" : ", ", placement.c_str(), all[all.size() / 2]);
  }
  std::puts("}}");
  std::fflush(stdout);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 3) throw std::invalid_argument("usage: bench_cases PATTERN PLACEMENT...");
  std::vector<std::string> placements{""};
  placements.insert(placements.end(), arguments + 2, arguments + count);
  Cases cases;
  for (const Case& each : cases.all) {
    if (fnmatch(arguments[1], each.name.c_str(), FNM_EXTMATCH) == 0) measure(each, placements);
  }
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
