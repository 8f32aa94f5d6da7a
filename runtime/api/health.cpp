#include <fmt/core.h>

#include <algorithm>
#include <shunt/health.hpp>

#include "core/base/stopwatch.hpp"
#include "core/base/text.hpp"
#include "plugins/conformance/suite.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

/// Shared with the thread that runs the suite, which a device may keep for ever.
class HealthListener : public conformance::Listener {
 public:
  HealthListener(std::string device, Seconds timeout) : health_{std::move(device)}, allowed_(timeout) {}

  void begin(const conformance::Result& result) override {
    const std::lock_guard lock(mutex_);
    current_ = result.title();
  }

  void end(const conformance::Result& result) override {
    const std::lock_guard lock(mutex_);
    if (result.outcome == conformance::Outcome::passed) ++health_.cases_passed;
    if (result.is_a_failure()) add_problem(result.outcome, result.title(), result.detail);
  }

  void allow(Seconds seconds) override {
    const std::lock_guard lock(mutex_);
    allowed_ = seconds;
    silence_ = {};
  }

  /// Waits until the suite ends or hangs.
  Health once_done(const std::shared_future<void>& suite) {
    constexpr Seconds grace = 1;
    while (suite.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      const std::lock_guard lock(mutex_);
      if (silence_.elapsed() <= allowed_ + grace) continue;
      add_problem(conformance::Outcome::hung, current_, "no answer in " + format_seconds(allowed_));
      break;
    }
    const std::lock_guard lock(mutex_);
    if (health_.problems.empty() && health_.cases_passed == 0)
      health_.problems.emplace_back("the check could not start");
    health_.healthy = health_.problems.empty();
    return health_;
  }

  /// Whether it reported a failure before any case passed. One that hangs has not.
  bool failed_at_once() {
    const std::lock_guard lock(mutex_);
    return health_.cases_passed == 0 && first_problem_ == conformance::Outcome::failed;
  }

 private:
  void add_problem(conformance::Outcome outcome, const std::string& title, const std::string& detail) {
    if (!first_problem_) first_problem_ = outcome;
    health_.problems.push_back(fmt::format("{}: {}: {}", conformance::name_of(outcome), title, detail));
  }

  std::mutex mutex_;
  Health health_;
  std::optional<conformance::Outcome> first_problem_;
  std::string current_;
  Seconds allowed_;
  Stopwatch silence_;
};

const Device& device_named(Inventory& inventory, const std::string& id) {
  const DeviceList list = parse_device_list("check_health: device", id);
  if (list.patterns.size() == 1) check_device_lists(inventory, {.force = list});
  const std::vector<Device*> named = named_devices(inventory, list);
  if (list.patterns.size() != 1 || named.size() != 1)
    throw Error(list.source + ": expected one device, such as cpu or cuda:0");
  return *named.front();
}

}  // namespace

Health check_health(const std::string& device) {
  const process::DeviceWork work;
  work.require("check_health");
  Runtime& runtime = Runtime::instance();
  const Device& found = device_named(runtime.inventory(), device);
  if (found.lost())
    return {.device = found.id(), .problems = {"it failed earlier, and shunt no longer uses it"}};

  const std::shared_ptr<const Options> options = runtime.options();
  const conformance::Request request{.quick = true,
                                     .has_the_process = false,
                                     .timeout = options->timeout,
                                     .preparation_timeout = options->timeout};
  Platform& platform = runtime.inventory().platform_of(found);
  const auto run = [=, &platform, index = found.index()](const std::shared_ptr<HealthListener>& findings) {
    try {
      findings->begin({"plugin", "", "starting"});
      platform.discover();
      if (const std::optional<std::string> reason = platform.rejection()) throw Error(*reason);
      process::start_driver(platform.plugin(), [&] {
        conformance::check_device(platform.plugin(), index, nullptr, request, *findings);
      });
    } catch (const std::exception& failure) {
      findings->end(
          {"plugin", "", "starting", conformance::Outcome::failed, conformance::plain_text(failure.what())});
    }
  };
  Health health;
  const auto check = [&] {
    const auto findings = std::make_shared<HealthListener>(found.id(), options->timeout);
    health = findings->once_done(process::in_background([=] { run(findings); }));
    return findings->failed_at_once();
  };
  // Some devices cannot be open twice.
  const bool did_not_open = check();
  try {
    if (did_not_open && found.running() && !found.on_host()) runtime.reset_device(found.id(), check);
  } catch (const Error& failure) {
    health.healthy = false;
    health.problems.emplace_back(failure.what());
  }
  return health;
}

}  // namespace shunt
