// The report as tables and sentences.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/base/text.hpp"
#include "runtime/report/report.hpp"

namespace shunt {
namespace {

std::string time_or_dash(Seconds seconds) {
  if (seconds == 0) return "-";
  return seconds < 0 ? "-" + format_seconds(-seconds) : format_seconds(seconds);
}

std::string percentage(double share) { return fmt::format("{:.0f}%", 100 * share); }

bool has_a_range_of_savings(const Report& report) {
  constexpr double close = 0.9;
  return report.most_saved_seconds > 0 && report.saved_seconds < close * report.most_saved_seconds;
}

std::string saving_in(const Report& report) {
  const Seconds least = report.saved_seconds;
  const Seconds most = report.most_saved_seconds;
  if (most == 0) return "claims no saving";
  if (most < 0) return fmt::format("cost an estimated {} more than it saved", format_seconds(-most));
  if (!has_a_range_of_savings(report))
    return fmt::format("saved an estimated {} after its own costs", format_seconds(least));
  return (least > 0 ? fmt::format("saved between {} and {}", format_seconds(least), format_seconds(most))
                    : fmt::format("may have saved up to {}", format_seconds(most))) +
         " after its own costs";
}

Seconds weight_of(const Report::Operation& row) { return row.seconds + std::max(0.0, row.saved_seconds); }

std::string busiest_device(const Report& report) {
  std::map<std::string, Seconds> devices;
  for (const Report::Operation& row : report.operations) devices[shown_device(row.device)] += weight_of(row);
  return std::ranges::max_element(devices, {}, [](const auto& each) { return each.second; })->first;
}

/// Calls that differ only in why they were not moved become one row, with the reason of most of its time.
std::vector<Report::Operation> merged_rows(const Report& report) {
  std::vector<Report::Operation> rows;
  std::map<std::array<std::string, 4>, size_t> places;
  for (const Report::Operation& row : report.operations) {
    const size_t place =
        row.saved_seconds != 0
            ? rows.size()
            : places.try_emplace({row.name, row.dtype, row.size, shown_device(row.device)}, rows.size())
                  .first->second;
    if (place == rows.size()) {
      rows.push_back(row);
      continue;
    }
    Report::Operation& merged = rows[place];
    if (!merged.reason.starts_with("mostly: ")) merged.reason.insert(0, "mostly: ");
    merged.calls += row.calls;
    merged.seconds += row.seconds;
  }
  std::ranges::sort(rows, std::greater<>{}, weight_of);
  return rows;
}

constexpr size_t most_rows_of_the_rest = 5;
constexpr double least_share_to_show = 0.02;

std::string longest_calls_in(const Report& report, size_t most_rows) {
  const std::vector<Report::Operation> all = merged_rows(report);
  Seconds weight = 0;
  for (const Report::Operation& row : all) weight += weight_of(row);
  Table rows{{"operation", "type", "size", "device", "calls", "time", "saved", "why"}};
  size_t others = 0;
  Seconds in_others = 0;
  for (const Report::Operation& row : all) {
    const bool is_slight = rows.size() > 1 && weight_of(row) < least_share_to_show * weight;
    if (all.size() > most_rows && (is_slight || rows.size() > most_rows)) {
      ++others;
      in_others += row.seconds;
      continue;
    }
    rows.push_back({row.name, row.dtype, row.size.empty() ? "-" : row.size, shown_device(row.device),
                    std::to_string(row.calls), time_or_dash(row.seconds), time_or_dash(row.saved_seconds),
                    row.reason});
  }
  std::string text = format_table(rows, "llllrrrl");
  if (others > 0) {
    text += fmt::format("and {} more, which took {}. The JSON and the page have every row.\n", others,
                        format_seconds(in_others));
  }
  return text;
}

/// The few that hold much of its time.
std::string main_functions_of(const Breakdown::Library& library) {
  constexpr size_t longest_text = 60;
  std::string text;
  for (const auto& [name, seconds] : library.functions) {
    if (name.empty() || seconds < 0.1 * library.seconds) continue;
    if (!text.empty() && text.size() + name.size() > longest_text) break;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", printable(name),
                        percentage(seconds / library.seconds));
  }
  return text;
}

}  // namespace

std::string verdict_of(const Findings& findings) {
  const Report& report = findings.report;
  const Summary summary(findings);
  const std::string took = "The program took " + format_seconds(report.wall_seconds);
  if (report.operations.empty())
    return fmt::format("{}\n{}, all of it out of reach.\n", summary.finding, took);
  return fmt::format("{}, and shunt {}.\n{} {} of its time was within reach. Its calls ran mostly on {}.\n",
                     took, saving_in(report), summary.finding.empty() ? "About" : "Only",
                     percentage(summary.share), busiest_device(report));
}

std::string shown_device(const std::string& device) { return device == "original" ? "cpu" : device; }

Table rows_of(const Report& report) {
  Table rows{{"operation", "type", "size", "device", "calls", "time", "predicted", "saved", "why"}};
  for (const Report::Operation& row : report.operations) {
    rows.push_back({row.name, row.dtype, row.size.empty() ? "-" : row.size, shown_device(row.device),
                    std::to_string(row.calls), time_or_dash(row.seconds), time_or_dash(row.predicted_seconds),
                    time_or_dash(row.saved_seconds), row.reason});
  }
  return rows;
}

Table libraries_of(const Breakdown& breakdown, size_t most_rows, double least_share) {
  Table rows{{"where the time went", "share", "time", "mostly in"}};
  const Seconds all = breakdown.seconds();
  for (const Breakdown::Library& library : breakdown.libraries | std::views::take(most_rows)) {
    if (library.seconds < least_share * all) break;
    rows.push_back({printable(library.name), percentage(library.seconds / all),
                    format_seconds(library.seconds), main_functions_of(library)});
  }
  return rows;
}

Table lines_of(const Breakdown& breakdown, size_t most_rows, double least_share) {
  Table rows{{"by line of Python", "share", "time", "in"}};
  const Seconds all = breakdown.seconds();
  for (const auto& [place, function, seconds] : breakdown.lines | std::views::take(most_rows)) {
    if (seconds < least_share * all) break;
    rows.push_back(
        {printable(place), percentage(seconds / all), format_seconds(seconds), printable(function)});
  }
  return rows;
}

std::string lines_in(const Report& report, size_t most_rows) {
  if (report.lines.empty()) return "";
  Table lines{{"line", "device", "steps", "time"}};
  for (const Report::Line& row : report.lines | std::views::take(most_rows))
    lines.push_back({printable(row.place), row.device, std::to_string(row.steps), time_or_dash(row.seconds)});
  Table stops{{"interrupted at", "by", "times", "brought to the host"}};
  for (const Report::Interruption& row : report.interruptions | std::views::take(most_rows)) {
    stops.push_back({printable(row.place), printable(row.cause), std::to_string(row.count),
                     row.bytes > 0 ? format_bytes(row.bytes) + " in " + format_seconds(row.seconds) : "-"});
  }
  return "\n" + format_table(lines, "llrr") + (stops.size() > 1 ? "\n" + format_table(stops, "llrl") : "");
}

std::string devices_in(const Report& report) {
  std::string text;
  for (const Report::Device& row : report.devices) {
    text +=
        fmt::format("{}: {} in, {} out, {}at most {} in use, {} compiled\n", row.id,
                    format_bytes(row.bytes_in), format_bytes(row.bytes_out),
                    row.bytes_from_peers > 0 ? format_bytes(row.bytes_from_peers) + " from peers, " : "",
                    format_bytes(row.peak_bytes),
                    row.kernels_compiled == 1 ? "1 kernel" : fmt::format("{} kernels", row.kernels_compiled));
  }
  for (const Report::Failover& row : report.failovers) {
    text += fmt::format("{} failed {} ({}x): {}\n", row.device, row.name, row.count, printable(row.reason));
  }
  return text;
}

std::string notes_on(const Findings& findings) {
  const Report& report = findings.report;
  const Summary summary(findings);
  std::string text;
  if (!report.operations.empty()) {
    text = "The calls took " + format_seconds(summary.in_calls);
    if (summary.in_calls > report.wall_seconds) text += " on all threads";
    if (report.overhead_seconds >= 1e-3)
      text += ", and shunt's loading, measuring and waiting " + format_seconds(report.overhead_seconds);
    text += ".\n";
  }
  if (has_a_range_of_savings(report)) {
    text +=
        "The full saving holds only if extrapolated times are right, and those of threads and processes add "
        "up.\n"
        "To know, time the program without shunt.\n";
  }
  for (const std::string& omission : report.omissions) text += printable(omission) + "\n";
  if (!findings.breakdown.obstacle.empty()) text += findings.breakdown.obstacle + "\n";
  if (summary.finding.empty()) return text;
  return text + (report.operations.empty() ? "What to do:" : summary.finding) + "\n" + summary.remedies;
}

std::string to_table(const Findings& findings, size_t most_rows) {
  const Report& report = findings.report;
  std::string text = verdict_of(findings);
  const auto add = [&](const std::string& paragraph) { text += paragraph.empty() ? "" : "\n" + paragraph; };
  if (!report.operations.empty()) add(longest_calls_in(report, most_rows));
  const auto add_samples = [&](const auto rows_for) {
    const Table rows = rows_for(findings.breakdown, most_rows_of_the_rest, least_share_to_show);
    if (rows.size() > 1 && findings.breakdown.has_enough_samples()) add(format_table(rows, "lrrl"));
  };
  add_samples(libraries_of);
  // Statements that were put off are sampled at the line that made them run, and have a better table.
  Seconds put_off = 0;
  for (const Report::Line& row : report.lines) put_off += row.seconds;
  if (put_off < report.wall_seconds / 2) add_samples(lines_of);
  text += lines_in(report, most_rows_of_the_rest);
  add(devices_in(report));
  add(notes_on(findings));
  return text;
}

// A notebook's cell has no file in which to look up the rest.
std::string to_table(const Report& report) { return to_table(Findings{report}, SIZE_MAX); }

Table rows_of(const Prediction& prediction) {
  Table rows{{"operation", "type", "size", "would run on", "calls", "here", "on its CPU", "there"}};
  for (const Report::Operation& row : prediction.operations) {
    rows.push_back({row.name, row.dtype, row.size.empty() ? "-" : row.size, printable(row.device),
                    std::to_string(row.calls), time_or_dash(row.seconds),
                    time_or_dash(row.predicted_seconds + row.saved_seconds),
                    time_or_dash(row.predicted_seconds)});
  }
  return rows;
}

std::string summary_of(const Prediction& prediction, const Report& here) {
  const std::string name = printable(prediction.profile);
  if (prediction.operations.empty())
    return fmt::format("{} would not help: no call was large enough for a device.\n", name);
  const Seconds with = prediction.wall_seconds(here);
  const Seconds without = prediction.wall_seconds_without_devices(here);
  const bool uses_a_device = std::ranges::any_of(
      prediction.operations, [](const Report::Operation& row) { return row.device != "cpu"; });
  const std::string gain =
      uses_a_device ? fmt::format(
                          ", and {} with them, of which {} is their start and end.\nThe devices make it "
                          "{:.1f}x as fast.",
                          format_seconds(with), format_seconds(prediction.start_seconds), without / with)
                    : ", and the same with them.\nNo device there would be worth starting.";
  return fmt::format(
      "The program took {} here, and is predicted to take {} on {} without its devices{} What shunt does not "
      "reach is taken to be as fast there as here.\n",
      format_seconds(here.wall_seconds), format_seconds(without), name, gain);
}

std::string to_table(const Prediction& prediction, const Report& here) {
  return (prediction.operations.empty() ? "" : format_table(rows_of(prediction), "llllrrrr") + "\n") +
         summary_of(prediction, here);
}

}  // namespace shunt
