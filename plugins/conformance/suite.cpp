#include "plugins/conformance/suite.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/rig.hpp"

namespace shunt::conformance {
namespace {

// Past this, a quick check leaves out the kernels that are still to be compiled or loaded.
constexpr Seconds quick_preparation_budget = 3;
constexpr int most_losses = 3;
/// Of the steps round the cases, which are reported only if they fail.
constexpr const char* device_topic = "device";

Computations built_in_cases() {
  Computations cases;
  for (const auto add :
       {add_program_cases, add_step_cases, add_statement_cases, add_blas_cases, add_array_cases,
        add_transform_cases, add_attention_cases, add_batched_cases, add_lapack_cases})
    add(cases);
  return cases;
}

Probes probes_of(std::initializer_list<void (*)(Probes&)> families) {
  Probes probes;
  for (const auto add : families) add(probes);
  return probes;
}

// The computations rely on what these check, so a fault is best named here.
Probes first_probes() { return probes_of({add_copy_probes, add_queue_probes}); }
Probes last_probes() { return probes_of({add_error_probes, add_leak_probes}); }

bool passes(const std::vector<std::string>& filter, const std::string& name) {
  return filter.empty() || std::ranges::count(filter, name) > 0;
}

std::string label_of(const Computation& computation, const Sizes& sizes) {
  constexpr const char* layouts[]{"dense", "flush", "strided"};
  return fmt::format("{}{}{}x{}x{} {}", computation.name, computation.name.empty() ? "" : " ", sizes.m,
                     sizes.n, sizes.k, layouts[static_cast<int>(computation.layout)]);
}

/// Shrinks the longest side. False if none is left to shrink.
bool shrink(Sizes& sizes) {
  int64_t* longest = std::max({&sizes.m, &sizes.n, &sizes.k}, [](auto* a, auto* b) { return *a < *b; });
  if (*longest == 1) return false;
  *longest = *longest * 2 / 3;
  return true;
}

class Run : Samples {
 public:
  Run(const Plugin& plugin, int index, const Plugin* cpu, const Request& request, Listener& listener)
      : request_(request), listener_(listener), rig_(plugin, index, request, listener) {
    if (cpu != nullptr) cpu_.emplace(*cpu, 0, request, listener);
  }

  void all() {
    attempt({device_topic, "", "opening"}, [&](Result&) {
      rig_.open();
      add_plugin_cases(cases_, rig_.plugin());
    });
    for (const Probe& each : first_probes()) probe(each);
    for (const Computation& each : cases_) compute(each);
    for (const Probe& each : last_probes()) probe(each);
    if (!rig_.is_open()) return;
    if (!has_failed_ && !(is_filtered() ? has_passed_ : has_computed_)) report_that_nothing_was_proved();
    attempt({device_topic, "", "closing"}, [&](Result&) { rig_.close(); });
  }

 private:
  [[nodiscard]] bool is_filtered() const {
    return !request_.operations.empty() || !request_.dtypes.empty() || !request_.part_of_name.empty();
  }

  [[nodiscard]] bool is_wanted(const Result& result) const {
    return rig_.is_open() && passes(request_.operations, result.operation) &&
           passes(request_.dtypes, result.dtype) &&
           result.name.find(request_.part_of_name) != std::string::npos;
  }

  void report_that_nothing_was_proved() {
    listener_.end({device_topic, "", "coverage", Outcome::failed,
                   is_filtered() ? "nothing was checked: it runs no case that the filters match"
                                 : "nothing was checked: it runs no operation that the suite knows"});
  }

  /// Runs one case, reports it, and leaves the device fit for the next or else closed.
  void attempt(Result result, const std::function<void(Result&)>& body) {
    listener_.begin(result);
    rig_.allow_timeout();
    bool is_claimed = true;
    bool is_lost = false;
    const auto guarded = [&](const std::function<void()>& step) {
      const auto note = [&](Outcome outcome, const std::string& detail) {
        if (!result.is_a_failure()) result.detail = plain_text(detail);
        result.outcome = std::max(result.outcome, outcome);
      };
      try {
        step();
      } catch (const Unclaimed&) {
        is_claimed = false;
      } catch (const Skip& reason) {
        note(Outcome::skipped, reason.what());
      } catch (const Silence& silence) {
        note(Outcome::hung, silence.what());
      } catch (const DeviceError& failure) {
        is_lost = !failure.leaves_it_working();
        note(is_lost && rig_.is_overdue() ? Outcome::hung : Outcome::failed,
             fmt::format("a call failed: {}", failure.what()));
      } catch (const std::bad_alloc&) {
        note(Outcome::failed, "the host has too little memory for this case");
      } catch (const Error& fault) {
        note(Outcome::failed, fault.what());
      }
    };
    guarded([&] { body(result); });
    if (rig_.is_open() && !is_lost && result.outcome != Outcome::hung) guarded([&] { rig_.tidy(); });
    if ((is_claimed && result.operation != device_topic) || result.is_a_failure()) listener_.end(result);
    has_failed_ = has_failed_ || result.is_a_failure();
    if (result.outcome == Outcome::hung) return rig_.abandon();
    if (is_lost && rig_.is_open()) start_again();
  }

  void start_again() {
    const bool gives_up = ++losses_ >= most_losses;
    attempt({device_topic, "", "opening again after a failure"}, [&](Result&) {
      rig_.close();
      if (gives_up) throw Fault(fmt::format("it failed {} times, so the other cases were not run", losses_));
      rig_.open();
    });
  }

  void probe(const Probe& probe) {
    const Result named{probe.topic, "", probe.name};
    if (!is_wanted(named) || (request_.quick && probe.depth == Depth::full) ||
        (probe.needs_the_process && !request_.has_the_process))
      return;
    attempt(named, [&](Result&) {
      probe.run(rig_, *this);
      has_passed_ = true;
    });
  }

  void compute(const Computation& computation) {
    const Sizes sizes = request_.sizes.value_or(computation.sizes);
    const Result named{computation.operation, shunt::name_of(computation.dtype),
                       label_of(computation, sizes)};
    // Sizes of the user's are too slow for every mode, and make one of the cases that differ only in theirs.
    const bool is_brief = request_.quick || (request_.sizes && request_.part_of_name.empty());
    const bool takes_any_type = request_.quick && computation.depth == Depth::first_type;
    const std::string kind = named.operation + (takes_any_type ? "" : named.dtype) + named.name;
    if (!is_wanted(named) || (is_brief && computation.depth == Depth::full) || done_.contains(kind)) return;
    attempt(named, [&](Result& result) {
      Trial trial = fitted(computation, sizes);
      result.name = label_of(computation, trial.call.setup.sizes);
      if (!rig_.claims(trial.call)) throw Unclaimed{};
      done_.insert(kind);
      run_within_budget(trial.call);
      judge(trial, result);
      has_passed_ = has_computed_ = true;
      if (computation.is_timed || request_.sizes) time(trial, result);
    });
  }

  [[nodiscard]] bool is_the_plugins_own(const std::string& operation) const {
    return std::ranges::count(rig_.plugin().operation_names(), operation) > 0;
  }

  // The host's own arithmetic may take any time.
  void allow_for_host_work(const std::string& operation) {
    rig_.allow(is_the_plugins_own(operation) ? request_.timeout : INFINITY);
  }

  Trial fitted(const Computation& computation, const Sizes& sizes) {
    Setup setup{sizes, computation.layout, rig_.facts().limits};
    const auto longest = static_cast<int64_t>(std::min<uint64_t>(setup.limits.largest_extent, INT64_MAX));
    if (longest != 0 && computation.operation != SHUNT_OPERATION_FUSED)
      setup.sizes = {std::min(sizes.m, longest), std::min(sizes.n, longest), std::min(sizes.k, longest)};
    while (true) {
      allow_for_host_work(computation.operation);
      Trial trial = computation.make(setup);
      rig_.allow_timeout();
      if (rig_.fits(trial.call)) return trial;
      if (!rig_.claims(trial.call) && !rig_.claims(computation.make({{}, setup.layout, setup.limits}).call))
        throw Unclaimed{};
      if (!shrink(setup.sizes)) throw Skip("no size of it keeps to the device's limits");
    }
  }

  void run_within_budget(Call& call) {
    const Seconds began = now();
    const bool is_ready = rig_.is_ready_for(call);
    if (!is_ready && request_.quick && !is_filtered() && has_computed_ &&
        preparing_ > quick_preparation_budget)
      throw Skip("a quick check has no time left to compile or load it");
    rig_.prepare(call);
    rig_.run(call);
    if (!is_ready) preparing_ += now() - began;  // some drivers finish compiling at the first launch
  }

  void judge(const Trial& trial, Result& result) {
    Judge judge(request_.tolerance);
    const auto keep_the_figures = [&] {
      result.error = judge.error();
      result.tolerance = judge.tolerance();
    };
    allow_for_host_work(result.operation);
    try {
      trial.verify(trial.call, judge);
    } catch (const Fault&) {
      keep_the_figures();
      throw;
    }
    keep_the_figures();
    rig_.allow_timeout();
  }

  void time(Trial& trial, Result& result) {
    if (!cpu_) return;
    result.seconds = rig_.time(trial.call);
    if (trial.time_on_host) {
      result.cpu_seconds = trial.time_on_host(trial.call);
    } else if (&cpu_->plugin() == &rig_.plugin()) {
      result.cpu_seconds = result.seconds;
    } else {
      try {
        if (!cpu_->is_open()) cpu_->open();
        if (cpu_->claims(trial.call)) result.cpu_seconds = cpu_->time(trial.call);
      } catch (const Error& failure) {  // it is no fault of this device
        result.detail = plain_text(fmt::format("the CPU could not be timed: {}", failure.what()));
        cpu_->close();
      }
    }
  }

  std::optional<Trial> first_sample(bool is_claimed) {
    for (const Computation& computation : cases_) {
      if (computation.depth == Depth::full || computation.is_timed) continue;
      Trial trial = computation.make(
          {is_claimed ? computation.sizes : Sizes{2, 2, 2}, computation.layout, rig_.facts().limits});
      if (!rig_.knows(trial.call) || rig_.claims(trial.call) != is_claimed) continue;
      if (is_claimed) return fitted(computation, computation.sizes);
      if (rig_.fits(trial.call)) return trial;
    }
    return std::nullopt;
  }

  Trial claimed() override {
    std::optional<Trial> trial = first_sample(true);
    if (!trial) throw Skip("it needs a kernel that the device claims");
    rig_.prepare(trial->call);
    return *std::move(trial);
  }

  Trial unclaimed() override {
    std::optional<Trial> trial = first_sample(false);
    if (!trial) throw Skip("it needs a kernel that the device does not claim");
    return *std::move(trial);
  }

  void verify(const Trial& trial) const override {
    Judge judge(request_.tolerance);
    trial.verify(trial.call, judge);
  }

  const Request& request_;
  Listener& listener_;
  Rig rig_;
  std::optional<Rig> cpu_;
  Computations cases_ = built_in_cases();
  std::set<std::string> done_;
  Seconds preparing_ = 0;
  int losses_ = 0;
  bool has_passed_ = false;
  bool has_computed_ = false;
  bool has_failed_ = false;
};

}  // namespace

void check_device(const Plugin& plugin, int index, const Plugin* cpu, const Request& request,
                  Listener& listener) {
  Run(plugin, index, cpu, request, listener).all();
}

std::vector<std::string> operation_names() {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const Probe& probe : first_probes()) add(probe.topic);
  for (const Computation& computation : built_in_cases()) add(computation.operation);
  for (const Probe& probe : last_probes()) add(probe.topic);
  return names;
}

std::vector<std::string> dtype_names() {
  std::vector<std::string> names;
  for (const DType dtype : program_types) names.emplace_back(shunt::name_of(dtype));
  for (const DType dtype : {complex64, complex128}) names.emplace_back(shunt::name_of(dtype));
  return names;
}

std::string Result::title() const {
  return fmt::format("{}{}{}, {}", operation, dtype.empty() ? "" : " ", dtype, name);
}

const char* name_of(Outcome outcome) {
  constexpr const char* names[]{"passed", "skipped", "failed", "hung", "crashed"};
  return names[static_cast<int>(outcome)];
}

std::string plain_text(std::string_view text) {
  std::string plain(text);
  for (char& each : plain) {
    if (each == '\n' || each == '\t') each = ' ';
    if (each < ' ' || each > '~') each = '?';
  }
  return plain;
}

}  // namespace shunt::conformance
