#include "frontends/cli/conformance_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/watched_child.hpp"
#include "plugins/loader.hpp"
#include "runtime/inventory/host_operations.hpp"
#include "runtime/inventory/inventory.hpp"
#include "runtime/profile/host_services.hpp"

namespace shunt::cli {
namespace {

using conformance::Outcome;
using conformance::plain_text;
using conformance::Result;

/// What a child found out about a plugin.
struct CheckPlan {
  struct Device {
    std::string name;
    std::string address;
    uint32_t flags;
  };

  std::string file;  ///< empty for the CPU backend
  std::string name;  ///< empty if it did not load
  std::vector<std::string> operations;
  std::vector<Device> devices;
  std::optional<Result> trouble;

  [[nodiscard]] std::string id_of(size_t index) const {
    return file.empty() ? name : fmt::format("{}:{}", name, index);
  }
  [[nodiscard]] std::string known_as() const {
    return name.empty() ? plain_text(name_from_file(file)) : name;
  }
};

Message message_of(const char* kind, const Result& result) {
  const auto text = [](auto number) { return fmt::format("{}", number); };
  return {kind,
          result.operation,
          result.dtype,
          result.name,
          text(static_cast<int>(result.outcome)),
          result.detail,
          text(result.error),
          text(result.tolerance),
          text(result.seconds),
          text(result.cpu_seconds)};
}

Result result_in(const Message& message) {
  const auto number = [&](size_t field) { return std::strtod(message.at(field).c_str(), nullptr); };
  return {message.at(1), message.at(2), message.at(3), static_cast<Outcome>(std::stoi(message.at(4))),
          message.at(5), number(6),     number(7),     number(8),
          number(9)};
}

class Sender : public conformance::Listener {
 public:
  explicit Sender(const Outbox& outbox) : outbox_(outbox) {}

  void begin(const Result& result) override { outbox_.send(message_of("begin", result)); }
  void end(const Result& result) override { outbox_.send(message_of("end", result)); }
  void allow(Seconds seconds) override { outbox_.allow(seconds); }

 private:
  const Outbox& outbox_;
};

std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text;
}

class DeviceCheck {
 public:
  explicit DeviceCheck(const ConformanceRequest& request)
      : request_(request),
        wanted_(request.devices.empty() && request.plugin_file.empty() ? request.options.devices
                                                                       : request.devices) {}

  ConformanceRun run() {
    survey_plugins();
    check_device_names();
    check_operation_names();
    for (const CheckPlan& survey : surveys_) {
      if (survey.trouble) report_trouble(survey, *survey.trouble);
      for (size_t index = 0; index < survey.devices.size(); ++index) consider(survey, index);
    }
    return std::move(run_);
  }

 private:
  [[nodiscard]] std::vector<std::string> plugin_files() const {
    if (!request_.plugin_file.empty()) return {request_.plugin_file};
    std::vector<std::string> files{""};  // the CPU backend
    std::vector<Rejection> unreadable;
    for_each_plugin_file(with_own_plugin_folder(request_.options.plugin_folders), unreadable,
                         [&](const std::string& file) { files.push_back(file); });
    return files;
  }

  [[nodiscard]] const CheckPlan* find(const std::string& name) const {
    const auto found = std::ranges::find(surveys_, name, &CheckPlan::known_as);
    return found == surveys_.end() ? nullptr : &*found;
  }

  void survey_plugins() {
    const auto is_found = [&](const DevicePattern& pattern) { return find(pattern.plugin) != nullptr; };
    const auto has_all = [&] { return !wanted_.empty() && std::ranges::all_of(wanted_.patterns, is_found); };
    for (const std::string& file : plugin_files()) {
      if (has_all()) break;
      CheckPlan found = survey(file);
      if (found.name.empty() || find(found.name) == nullptr) {
        surveys_.push_back(std::move(found));
      } else {
        run_.unchecked.push_back({plain_text(file), fmt::format("the name {} is already taken", found.name)});
      }
    }
    // Otherwise one that crashed before it gave its name may be the one that is wanted.
    if (has_all())
      std::erase_if(surveys_, [&](const CheckPlan& each) { return !wanted_.names(each.known_as()); });
  }

  [[nodiscard]] Plugin load(const std::string& file) const {
    use_kernel_cache({request_.options.cache_dir, request_.options.cache_limit_bytes});
    const shunt_host& host = host_services();
    return file.empty() ? Plugin(shunt_cpu_entry(&host)) : load_plugin(file, host);
  }

  std::vector<DeviceFacts> start(Plugin& plugin, Sender& sender) const {
    sender.begin({"plugin", "", "taking its options"});
    plugin.set_options(request_.options.plugin_options);
    sender.begin({"plugin", "", "starting"});
    static_cast<void>(plugin.fingerprint());
    return plugin.enumerate();
  }

  /// Runs the work in a child. Gives its results, and then that of the case in which it threw, crashed or
  /// hung.
  std::vector<Result> in_child(const std::string& id, const std::function<void(const Outbox&, Sender&)>& work,
                               const std::function<void(const Message&)>& receive_other = {}) const {
    std::vector<Result> results;
    Result current{"plugin", "", "loading"};
    const auto end_current = [&](Outcome outcome, const std::string& detail) {
      results.push_back({current.operation, current.dtype, current.name, outcome, detail});
    };
    const auto guarded = [&](const Outbox& outbox) {
      Sender sender(outbox);
      try {
        work(outbox, sender);
      } catch (const std::exception& failure) {
        outbox.send({"threw", plain_text(failure.what())});
      }
    };
    const std::optional<Mishap> mishap =
        run_watched(guarded, request_.suite.timeout, [&](const Message& message) {
          if (message[0] == "begin") {
            current = result_in(message);
            request_.show_progress(fmt::format("{}: {}", id, current.title()));
          } else if (message[0] == "end") {
            results.push_back(result_in(message));
          } else if (message[0] == "threw") {
            end_current(Outcome::failed, message.at(1));
          } else if (receive_other) {
            receive_other(message);
          }
        });
    if (mishap) end_current(mishap->is_a_hang ? Outcome::hung : Outcome::crashed, plain_text(mishap->what));
    return results;
  }

  [[nodiscard]] CheckPlan survey(const std::string& file) const {
    CheckPlan found{file};
    const auto work = [&](const Outbox& outbox, Sender& sender) {
      Plugin plugin = load(file);
      outbox.send({"name", plugin.name()});
      if (!wanted_.empty() && !wanted_.names(plugin.name())) return;
      const std::vector<DeviceFacts> devices = start(plugin, sender);
      for (const std::string& name : conformance::operation_names_of(plugin))
        outbox.send({"operation", name});
      for (const DeviceFacts& facts : devices)
        outbox.send({"device", facts.name, facts.address, std::to_string(facts.flags)});
    };
    const std::vector<Result> troubles = in_child(found.known_as(), work, [&](const Message& message) {
      if (message[0] == "name") found.name = message.at(1);
      if (message[0] == "operation") found.operations.push_back(message.at(1));
      if (message[0] == "device") {
        found.devices.push_back(
            {message.at(1), message.at(2), static_cast<uint32_t>(std::stoul(message.at(3)))});
      }
    });
    if (!troubles.empty()) found.trouble = troubles.front();
    return found;
  }

  [[nodiscard]] bool has_trouble() const {
    return std::ranges::any_of(surveys_,
                               [&](const CheckPlan& each) { return each.trouble && is_a_failure(each); });
  }

  void check_device_names() const {
    std::vector<std::string> kinds;
    kinds.reserve(surveys_.size());
    for (const CheckPlan& survey : surveys_) kinds.push_back(survey.known_as());
    for (const auto& [plugin, index] : wanted_.patterns) {
      const CheckPlan* survey = find(plugin);
      // SHUNT_DEVICES may list the devices of other machines too.
      if (survey == nullptr && !has_trouble() && !request_.devices.empty()) {
        throw UsageError(fmt::format("{}: unknown device \"{}\". The kinds of device are {}", wanted_.source,
                                     plugin, joined(kinds)));
      }
      if (survey != nullptr && !survey->trouble && index &&
          std::cmp_greater_equal(*index, survey->devices.size())) {
        throw UsageError(fmt::format("{}: there is no {}:{}. This machine has {} of that kind",
                                     wanted_.source, plugin, *index, survey->devices.size()));
      }
    }
  }

  void check_operation_names() const {
    if (request_.suite.operations.empty() || has_trouble()) return;
    std::vector<std::string> known = conformance::operation_names();
    for (const CheckPlan& survey : surveys_)
      known.insert(known.end(), survey.operations.begin(), survey.operations.end());
    for (const std::string& name : request_.suite.operations) {
      if (std::ranges::count(known, name) == 0)
        throw UsageError(fmt::format("--operation: there is no \"{}\". Choose from {}", name, joined(known)));
    }
  }

  // Most machines lack the driver of some plugin, which is no failure unless it was asked for.
  [[nodiscard]] bool is_a_failure(const CheckPlan& survey) const {
    return (survey.trouble && survey.trouble->outcome != Outcome::failed) || !request_.plugin_file.empty() ||
           request_.devices.names(survey.known_as());
  }

  void report_trouble(const CheckPlan& survey, const Result& trouble) {
    if (is_a_failure(survey)) {
      run_.devices.push_back({survey.known_as(), plain_text(survey.file), {trouble}});
    } else {
      run_.unchecked.push_back({survey.known_as(), trouble.detail});
    }
  }

  /// Empty if shunt would use the device without being told to.
  [[nodiscard]] std::string why_unused(const CheckPlan& survey, const CheckPlan::Device& device) const {
    if (!survey.file.empty() && (device.flags & SHUNT_DEVICE_IS_HOST_CPU) != 0) return "the host's CPU again";
    if ((device.flags & SHUNT_DEVICE_PORTABLE_API) == 0 || device.address.empty()) return "";
    for (const CheckPlan& other : surveys_) {
      for (size_t index = 0; index < other.devices.size(); ++index) {
        const CheckPlan::Device& twin = other.devices[index];
        if (twin.address == device.address && (twin.flags & SHUNT_DEVICE_PORTABLE_API) == 0)
          return "the same card as " + other.id_of(index);
      }
    }
    return "";
  }

  void consider(const CheckPlan& survey, size_t index) {
    const auto number = static_cast<int>(index);
    if (!wanted_.empty() && !wanted_.names(survey.name, number)) return;
    const std::string id = survey.id_of(index);
    const bool is_named = !wanted_.empty() || !request_.plugin_file.empty() ||
                          request_.options.force.names(survey.name, number);
    if (const std::string reason = why_unused(survey, survey.devices[index]); !reason.empty() && !is_named) {
      run_.unchecked.push_back({id, fmt::format("{}; `--device {}` checks it", reason, id)});
      return;
    }
    const auto work = [&](const Outbox&, Sender& sender) {
      Plugin plugin = load(survey.file);
      start(plugin, sender);
      const Plugin cpu = load("");
      static_cast<void>(cpu.enumerate());
      conformance::check_device(plugin, number, survey.file.empty() ? &plugin : &cpu, request_.suite, sender);
    };

    run_.devices.push_back({id, survey.devices[index].name, in_child(id, work)});
  }

  const ConformanceRequest& request_;
  const DeviceList& wanted_;
  std::vector<CheckPlan> surveys_;
  ConformanceRun run_;
};

}  // namespace

bool CheckedDevice::passed() const {
  return !results.empty() && std::ranges::none_of(results, &Result::is_a_failure);
}

bool ConformanceRun::passed() const {
  return !devices.empty() && std::ranges::all_of(devices, &CheckedDevice::passed);
}

ConformanceRun run_conformance_suite(const ConformanceRequest& request) { return DeviceCheck(request).run(); }

}  // namespace shunt::cli
