#include "frontends/cli/profile_changes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/text.hpp"

namespace shunt::cli {
namespace {

constexpr double least_change = 0.1;

/// By name and unit.
std::map<std::pair<std::string, std::string>, double> figures_of(const DeviceInfo::Measured& measured) {
  std::map<std::pair<std::string, std::string>, double> figures{
      {{"bandwidth", "B/s"}, measured.memory_bytes_per_second},
      {{"upload", "B/s"}, measured.upload_bytes_per_second},
      {{"download", "B/s"}, measured.download_bytes_per_second},
      {{"link latency", "s"}, measured.link_latency_seconds},
      {{"launch", "s"}, measured.launch_seconds},
      {{"start", "s"}, measured.start_seconds},
      {{"compile", "s"}, measured.compile_seconds}};
  for (const auto& [operation, dtype, rate] : measured.rates)
    figures[{fmt::format("{} {}", operation, dtype), "FLOP/s"}] = rate;
  return figures;
}

}  // namespace

ProfileChanges::ProfileChanges(std::span<const DeviceInfo> before, std::span<const DeviceInfo> after,
                               std::string its_folder)
    : folder(std::move(its_folder)) {
  for (const DeviceInfo& device : after) {
    if (!device.measured || !device.why_unused.empty()) continue;
    stored.push_back(device.id);
    const auto earlier = std::ranges::find(before, device.id, &DeviceInfo::id);
    const std::optional<DeviceInfo::Measured> known =
        earlier != before.end() ? earlier->measured : std::nullopt;
    if (!known) {
      first_measured.push_back(device.id);
      continue;
    }
    auto old_figures = figures_of(*known);
    for (const auto& [key, now] : figures_of(*device.measured)) {
      if (const double old = old_figures[key]; old > 0 && std::abs(now - old) > least_change * old)
        figures.push_back({device.id, key.first, key.second, old, now});
    }
  }
}

std::string to_text(const ProfileChanges& changes) {
  if (changes.stored.empty()) return "No device may be used, so nothing was stored.\n";
  std::string text = fmt::format("Stored the figures of {} in {}.\n", fmt::join(changes.stored, ", "),
                                 printable(changes.folder));
  if (!changes.first_measured.empty())
    text += fmt::format("Measured for the first time: {}.\n", fmt::join(changes.first_measured, ", "));
  if (changes.first_measured == changes.stored) return text;
  if (changes.figures.empty())
    return text + fmt::format("No figure has changed by more than {:.0f}%.\n", 100 * least_change);
  Table rows{{"device", "changed", "before", "now"}};
  for (const ProfileChanges::Figure& figure : changes.figures) {
    const auto shown = [&](double value) {
      return figure.unit == "s" ? format_seconds(value) : format_rate(value, figure.unit);
    };
    rows.push_back({figure.device, figure.name, shown(figure.before), shown(figure.after)});
  }
  return text + "\n" + format_table(rows, "llrr");
}

}  // namespace shunt::cli
