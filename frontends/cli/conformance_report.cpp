// The results of `shunt check`, for people and for programs.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "frontends/cli/conformance_run.hpp"

namespace shunt::cli {
namespace {

using conformance::Outcome;
using conformance::Result;
using Json = nlohmann::ordered_json;

constexpr size_t most_lines = 12;

/// The results of one operation, or of all.
struct Counts {
  void add(const Result& result) {
    ++(result.is_a_failure() ? failed : (result.outcome == Outcome::skipped ? skipped : passed));
    if (!result.dtype.empty() && std::ranges::count(dtypes, result.dtype) == 0)
      dtypes.push_back(result.dtype);
    if (result.outcome == Outcome::passed && result.tolerance > 0)
      tolerance_used = std::max(tolerance_used, result.error / result.tolerance);
  }

  std::string operation;
  std::vector<std::string> dtypes;
  int passed = 0;
  int failed = 0;
  int skipped = 0;
  double tolerance_used = -1;
};

Counts total_of(const CheckedDevice& device) {
  Counts total;
  for (const Result& result : device.results) total.add(result);
  return total;
}

std::string table_of_operations(const CheckedDevice& device) {
  std::vector<Counts> all_counts;
  for (const Result& result : device.results) {
    const auto found = std::ranges::find(all_counts, result.operation, &Counts::operation);
    (found == all_counts.end() ? all_counts.emplace_back(Counts{result.operation}) : *found).add(result);
  }
  Table rows{{"", "operation", "passed", "failed", "skipped", "of tolerance", "types"}};
  for (const Counts& counts : all_counts) {
    std::string dtypes;
    for (const std::string& dtype : counts.dtypes) dtypes += dtype + " ";
    rows.push_back({"", counts.operation, std::to_string(counts.passed), std::to_string(counts.failed),
                    std::to_string(counts.skipped),
                    counts.tolerance_used < 0 ? "" : fmt::format("{:.0f}%", 100 * counts.tolerance_used),
                    dtypes});
  }
  return format_table(rows, "llrrrrl");
}

std::string table_of_speeds(const CheckedDevice& device) {
  const bool is_the_cpu = device.id == "cpu";
  Table rows{{"", "speed", "time", is_the_cpu ? "" : "on the CPU", ""}};
  for (const Result& result : device.results) {
    if (result.seconds == 0) continue;
    rows.push_back({"", result.title(), format_seconds(result.seconds)});
    if (result.cpu_seconds == 0 || is_the_cpu) continue;
    rows.back().push_back(format_seconds(result.cpu_seconds));
    rows.back().push_back(fmt::format("{:.3g}x as fast", result.cpu_seconds / result.seconds));
  }
  return rows.size() == 1 ? "" : "\n" + format_table(rows, "llrrr");
}

std::string line_for(const Result& result, const std::string& more = "") {
  return fmt::format("  {}: {}{}: {}\n", conformance::name_of(result.outcome), result.title(), more,
                     result.detail);
}

/// One line for each reason.
std::string list_of_skips(const CheckedDevice& device) {
  std::string text;
  for (const Result& result : device.results) {
    const auto is_alike = [&](const Result& other) {
      return other.outcome == Outcome::skipped && other.detail == result.detail;
    };
    if (!is_alike(result) || &*std::ranges::find_if(device.results, is_alike) != &result) continue;
    const auto others = std::ranges::count_if(device.results, is_alike) - 1;
    text += line_for(result, others == 0 ? "" : fmt::format(", and {} more", others));
  }
  return text.empty() ? "" : "\n" + text;
}

// A crash or a hang comes last, and must not be among those that are left out.
std::string list_of_failures(const CheckedDevice& device) {
  std::string text;
  size_t count = 0;
  for (const Result& result : device.results) {
    if (result.outcome > Outcome::failed || (result.outcome == Outcome::failed && ++count <= most_lines))
      text += line_for(result);
  }
  if (count > most_lines) text += fmt::format("  {} more failed, which --json lists\n", count - most_lines);
  return text.empty() ? "" : "\n" + text;
}

std::string verdict_on(const CheckedDevice& device) {
  const Counts total = total_of(device);
  const bool was_cut_short = !device.results.empty() && device.results.back().outcome > Outcome::failed;
  return fmt::format("{}: {}. Of its cases, {} passed, {} failed and {} were skipped{}\n", device.id,
                     device.passed() ? "PASSED" : "FAILED", total.passed, total.failed, total.skipped,
                     was_cut_short ? "; the rest did not run" : "");
}

Json json_of(const Result& result) {
  Json fields{{"operation", result.operation},
              {"dtype", result.dtype.empty() ? Json() : Json(result.dtype)},
              {"name", result.name},
              {"outcome", conformance::name_of(result.outcome)}};
  if (!result.detail.empty()) fields["detail"] = result.detail;
  if (result.tolerance > 0 || result.error != 0) {
    fields["error"] = result.error;
    fields["tolerance"] = result.tolerance;
  }
  if (result.seconds > 0) fields["seconds"] = result.seconds;
  if (result.cpu_seconds > 0) fields["cpu_seconds"] = result.cpu_seconds;
  return fields;
}

}  // namespace

std::string conformance_as_text(const ConformanceRun& run) {
  std::string text;
  for (const CheckedDevice& device : run.devices) {
    text += fmt::format("{}: {}\n{}{}{}{}\n", device.id, device.name, table_of_operations(device),
                        table_of_speeds(device), list_of_skips(device), list_of_failures(device));
  }
  for (const auto& [id, reason] : run.unchecked) text += fmt::format("{}: not checked, {}\n", id, reason);
  for (const CheckedDevice& device : run.devices) text += verdict_on(device);
  return run.devices.empty() ? text + "FAILED: there is no device to check\n" : text;
}

std::string conformance_as_json(const ConformanceRun& run) {
  Json all{
      {"version", 1}, {"passed", run.passed()}, {"devices", Json::array()}, {"unchecked", Json::array()}};
  for (const CheckedDevice& device : run.devices) {
    Json cases = Json::array();
    for (const Result& result : device.results) cases.push_back(json_of(result));
    all["devices"].push_back(
        {{"id", device.id}, {"name", device.name}, {"passed", device.passed()}, {"cases", std::move(cases)}});
  }
  for (const auto& [id, reason] : run.unchecked) all["unchecked"].push_back({{"id", id}, {"reason", reason}});
  return all.dump(2) + "\n";
}

}  // namespace shunt::cli
