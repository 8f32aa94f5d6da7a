// The report as JSON, and the files that get a report or a trace.
#include <fmt/core.h>
#include <strings.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <shunt/error.hpp>

#include "runtime/report/report.hpp"
#include "runtime/user_files/user_files.hpp"

namespace shunt {
namespace {

using Json = nlohmann::ordered_json;

void write_to(const std::string& path, const std::string& text, const char* what) {
  if (const std::error_code failure = write_user_file(path, {text}))
    throw Error(fmt::format("cannot write the {} to {}: {}", what, path, failure.message()));
}

std::string printed(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json json_of(const Prediction& prediction, const Report& here) {
  Json json{{"profile", prediction.profile},
            {"wall_seconds", prediction.wall_seconds(here)},
            {"wall_seconds_without_devices", prediction.wall_seconds_without_devices(here)},
            {"start_seconds", prediction.start_seconds},
            {"operations", Json::array()}};
  for (const Report::Operation& row : prediction.operations) {
    json["operations"].push_back(
        {{"name", row.name},
         {"dtype", row.dtype},
         {"size", row.size},
         {"device", row.device},
         {"calls", row.calls},
         {"seconds", row.seconds},
         {"predicted_seconds", row.predicted_seconds},
         {"predicted_seconds_without_devices", row.predicted_seconds + row.saved_seconds}});
  }
  return json;
}

Json json_of(const Breakdown& breakdown) {
  Json json{{"language", name_of(breakdown.language)},
            {"seconds", breakdown.seconds()},
            {"import_seconds", breakdown.import_seconds},
            {"obstacle", breakdown.obstacle},
            {"libraries", Json::array()},
            {"lines", Json::array()}};
  for (const Breakdown::Library& library : breakdown.libraries) {
    Json functions = Json::array();
    for (const auto& [name, seconds] : library.functions)
      functions.push_back({{"name", name}, {"seconds", seconds}});
    json["libraries"].push_back(
        {{"name", library.name}, {"seconds", library.seconds}, {"functions", functions}});
  }
  for (const auto& [place, function, seconds] : breakdown.lines)
    json["lines"].push_back({{"place", place}, {"function", function}, {"seconds", seconds}});
  return json;
}

Json json_of(const Findings& findings) {
  const Report& report = findings.report;
  const Summary summary(findings);
  Json json{{"version", 1},
            {"wall_seconds", report.wall_seconds},
            {"overhead_seconds", report.overhead_seconds},
            {"saved_seconds", report.saved_seconds},
            {"most_saved_seconds", report.most_saved_seconds},
            {"reachable_share", summary.share},
            {"advice", summary.finding.empty() ? "" : summary.finding + "\n" + summary.remedies},
            {"omissions", report.omissions},
            {"operations", Json::array()},
            {"lines", Json::array()},
            {"interruptions", Json::array()},
            {"devices", Json::array()},
            {"failovers", Json::array()}};
  for (const Report::Operation& row : report.operations) {
    json["operations"].push_back({{"name", row.name},
                                  {"dtype", row.dtype},
                                  {"size", row.size},
                                  {"device", row.device},
                                  {"calls", row.calls},
                                  {"seconds", row.seconds},
                                  {"predicted_seconds", row.predicted_seconds},
                                  {"saved_seconds", row.saved_seconds},
                                  {"reason", row.reason}});
  }
  for (const Report::Line& row : report.lines) {
    json["lines"].push_back(
        {{"place", row.place}, {"device", row.device}, {"steps", row.steps}, {"seconds", row.seconds}});
  }
  for (const Report::Interruption& row : report.interruptions) {
    json["interruptions"].push_back({{"place", row.place},
                                     {"cause", row.cause},
                                     {"count", row.count},
                                     {"bytes", row.bytes},
                                     {"seconds", row.seconds}});
  }
  for (const Report::Device& row : report.devices) {
    json["devices"].push_back({{"id", row.id},
                               {"bytes_in", row.bytes_in},
                               {"bytes_out", row.bytes_out},
                               {"peak_bytes", row.peak_bytes},
                               {"kernels_compiled", row.kernels_compiled},
                               {"checkpoints", row.checkpoints},
                               {"checkpoint_seconds", row.checkpoint_seconds},
                               {"commit_seconds", row.commit_seconds},
                               {"check_seconds", row.check_seconds},
                               {"bytes_from_peers", row.bytes_from_peers}});
  }
  for (const Report::Failover& row : report.failovers) {
    json["failovers"].push_back({{"name", row.name},
                                 {"dtype", row.dtype},
                                 {"device", row.device},
                                 {"count", row.count},
                                 {"reason", row.reason}});
  }
  if (findings.what_if) json["what_if"] = json_of(*findings.what_if, report);
  if (!findings.breakdown.libraries.empty()) json["breakdown"] = json_of(findings.breakdown);
  return json;
}

}  // namespace

std::string to_json(const Report& report) { return printed(json_of(Findings{report})); }

bool is_a_page(const std::string& path) {
  const std::string extension = std::filesystem::path(path).extension();
  return strcasecmp(extension.c_str(), ".html") == 0 || strcasecmp(extension.c_str(), ".htm") == 0;
}

void write_report(const Findings& findings, const std::string& path) {
  write_to(path, is_a_page(path) ? to_html(findings) : printed(json_of(findings)), "report");
}

void write_trace(const Findings& findings, const std::string& path) {
  write_to(path, timeline::to_trace(findings.spans), "trace");
}

}  // namespace shunt
