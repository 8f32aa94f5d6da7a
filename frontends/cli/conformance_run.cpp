#include "frontends/cli/conformance_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontends/cli/check_job.hpp"
#include "frontends/cli/commands.hpp"
#include "plugins/loader.hpp"
#include "runtime/inventory/inventory.hpp"

namespace shunt::cli {
namespace {

using conformance::Outcome;
using conformance::plain_text;
using conformance::Result;

/// What a device process found out about a plugin.
struct PluginListing {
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

std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text;
}

class DeviceCheck {
 public:
  explicit DeviceCheck(const ConformanceRequest& request)
      : request_(request), wanted_(request.wanted_devices()) {}

  ConformanceRun run() {
    list_plugins();
    check_device_names();
    check_operation_names();
    for (const PluginListing& listing : listings_) {
      if (listing.trouble) report_trouble(listing, *listing.trouble);
      for (size_t index = 0; index < listing.devices.size(); ++index) consider(listing, index);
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

  [[nodiscard]] const PluginListing* find(const std::string& name) const {
    const auto found = std::ranges::find(listings_, name, &PluginListing::known_as);
    return found == listings_.end() ? nullptr : &*found;
  }

  void list_plugins() {
    const auto is_found = [&](const DevicePattern& pattern) { return find(pattern.plugin) != nullptr; };
    const auto has_all = [&] { return !wanted_.empty() && std::ranges::all_of(wanted_.patterns, is_found); };
    for (const std::string& file : plugin_files()) {
      if (has_all()) break;
      PluginListing found = list_plugin(file);
      if (found.name.empty() || find(found.name) == nullptr) {
        listings_.push_back(std::move(found));
      } else {
        run_.unchecked.push_back({plain_text(file), fmt::format("the name {} is already taken", found.name)});
      }
    }
    // Otherwise one that crashed before it gave its name may be the one that is wanted.
    if (has_all())
      std::erase_if(listings_, [&](const PluginListing& each) { return !wanted_.names(each.known_as()); });
  }

  /// Gives the job's results, and then that of the case in which it threw, crashed or hung.
  std::vector<Result> run_job(const std::string& id, const CheckJob& job,
                              const std::function<void(News, MessageReader&)>& receive_other = {}) const {
    std::vector<Result> results;
    Result current{"plugin", "", "loading"};
    const auto end_current = [&](Outcome outcome, const std::string& detail) {
      results.push_back({current.operation, current.dtype, current.name, outcome, plain_text(detail)});
    };
    const auto receive = [&](News news, MessageReader& message) {
      if (news == News::begin) {
        current = result_in(message);
        request_.show_progress(fmt::format("{}: {}", id, current.title()));
      } else if (news == News::end) {
        results.push_back(result_in(message));
      } else if (news == News::threw) {
        end_current(Outcome::failed, message.take_text());
      } else if (receive_other) {
        receive_other(news, message);
      }
    };
    if (const std::optional<DeviceProcess::Ending> early = run_in_device_process(request_, job, receive))
      end_current(early->is_a_hang ? Outcome::hung : Outcome::crashed, early->cause);
    return results;
  }

  [[nodiscard]] PluginListing list_plugin(const std::string& file) const {
    PluginListing found{file};
    const std::vector<Result> troubles =
        run_job(found.known_as(), {file}, [&](News news, MessageReader& message) {
          const std::string name = message.take_text();
          if (news == News::name) found.name = name;
          if (news == News::operation) found.operations.push_back(name);
          if (news == News::device)
            found.devices.push_back({name, message.take_text(), message.take<uint32_t>()});
        });
    if (!troubles.empty()) found.trouble = troubles.front();
    return found;
  }

  [[nodiscard]] bool has_trouble() const {
    return std::ranges::any_of(listings_,
                               [&](const PluginListing& each) { return each.trouble && is_a_failure(each); });
  }

  void check_device_names() const {
    std::vector<std::string> kinds;
    kinds.reserve(listings_.size());
    for (const PluginListing& listing : listings_) kinds.push_back(listing.known_as());
    for (const auto& [plugin, index] : wanted_.patterns) {
      const PluginListing* listing = find(plugin);
      // SHUNT_DEVICES may list the devices of other machines too.
      if (listing == nullptr && !has_trouble() && !request_.devices.empty()) {
        throw UsageError(fmt::format("{}: unknown device \"{}\". The kinds of device are {}", wanted_.source,
                                     plugin, joined(kinds)));
      }
      if (listing != nullptr && !listing->trouble && index &&
          std::cmp_greater_equal(*index, listing->devices.size())) {
        throw UsageError(fmt::format("{}: there is no {}:{}. This machine has {} of that kind",
                                     wanted_.source, plugin, *index, listing->devices.size()));
      }
    }
  }

  void check_operation_names() const {
    if (request_.suite.operations.empty() || has_trouble()) return;
    std::vector<std::string> known = conformance::operation_names();
    for (const PluginListing& listing : listings_)
      known.insert(known.end(), listing.operations.begin(), listing.operations.end());
    for (const std::string& name : request_.suite.operations) {
      if (std::ranges::count(known, name) == 0)
        throw UsageError(fmt::format("--operation: there is no \"{}\". Choose from {}", name, joined(known)));
    }
  }

  // Most machines lack the driver of some plugin, which is no failure unless it was asked for.
  [[nodiscard]] bool is_a_failure(const PluginListing& listing) const {
    return (listing.trouble && listing.trouble->outcome != Outcome::failed) ||
           !request_.plugin_file.empty() || request_.devices.names(listing.known_as());
  }

  void report_trouble(const PluginListing& listing, const Result& trouble) {
    if (is_a_failure(listing)) {
      run_.devices.push_back({listing.known_as(), plain_text(listing.file), {trouble}});
    } else {
      run_.unchecked.push_back({listing.known_as(), trouble.detail});
    }
  }

  /// Empty if shunt would use the device without being told to.
  [[nodiscard]] std::string why_unused(const PluginListing& listing,
                                       const PluginListing::Device& device) const {
    if (!listing.file.empty() && (device.flags & SHUNT_DEVICE_IS_HOST_CPU) != 0)
      return "the host's CPU again";
    if ((device.flags & SHUNT_DEVICE_PORTABLE_API) == 0 || device.address.empty()) return "";
    for (const PluginListing& other : listings_) {
      for (size_t index = 0; index < other.devices.size(); ++index) {
        const PluginListing::Device& twin = other.devices[index];
        if (twin.address == device.address && (twin.flags & SHUNT_DEVICE_PORTABLE_API) == 0)
          return "the same card as " + other.id_of(index);
      }
    }
    return "";
  }

  void consider(const PluginListing& listing, size_t index) {
    const auto number = static_cast<int>(index);
    if (!wanted_.empty() && !wanted_.names(listing.name, number)) return;
    const std::string id = listing.id_of(index);
    const bool is_named = !wanted_.empty() || !request_.plugin_file.empty() ||
                          request_.options.force.names(listing.name, number);
    if (const std::string reason = why_unused(listing, listing.devices[index]);
        !reason.empty() && !is_named) {
      run_.unchecked.push_back({id, fmt::format("{}; `--device {}` checks it", reason, id)});
      return;
    }
    run_.devices.push_back({id, listing.devices[index].name, run_job(id, {listing.file, number})});
  }

  const ConformanceRequest& request_;
  const DeviceList& wanted_;
  std::vector<PluginListing> listings_;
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
