#include "frontends/numpy/statements/lines.hpp"

#include <map>

#include "frontends/numpy/hooks/runtime.hpp"
#include "frontends/numpy/statements/bytecode.hpp"
#include "frontends/numpy/statements/interpreter.hpp"

namespace shunt::numpy {
namespace {

ReportCounters::Row& row_for(ReportCounters::Kind kind, const Site& site, const char* text) {
  std::string place = site.code->file + ":" + std::to_string(line_of(site.code->object.get(), site.offset));
  constexpr size_t longest = sizeof(ReportCounters::Key::reason) - 1;
  if (place.size() > longest) place.replace(0, place.size() - longest + 3, "...");
  return (*preload.report_counters)->row_for(ReportCounters::make_key(kind, "", "", "", text, place.c_str()));
}

}  // namespace

Position& position() {
  static Position present;
  return present;
}

void report_lines(std::span<const Statement> statements, const char* device) {
  if (*preload.report_counters == nullptr) return;
  std::map<std::pair<const Code*, int>, std::pair<uint64_t, Seconds>> totals;
  for (const Statement& statement : statements) {
    auto& [calls, seconds] = totals[{statement.users_site.code, statement.users_site.offset}];
    ++calls;
    seconds += statement.seconds;
  }
  for (const auto& [site, total] : totals) {
    ReportCounters::Row& row = row_for(ReportCounters::Kind::line, {site.first, site.second}, device);
    row.calls += total.first;
    row.nanoseconds += nanoseconds_of(total.second);
  }
}

void report_interruption(size_t bytes, Seconds seconds) {
  const Position& now = position();
  if (*preload.report_counters == nullptr || now.users_site.code == nullptr) return;
  std::string cause = now.cause;
  if (const std::string& file = now.site.code->file; now.site.code != now.users_site.code)
    cause += " in " + file.substr(file.rfind('/') + 1);
  ReportCounters::Row& row = row_for(ReportCounters::Kind::interruption, now.users_site, cause.c_str());
  ++row.calls;
  row.bytes_out += bytes;
  row.nanoseconds += nanoseconds_of(seconds);
}

}  // namespace shunt::numpy
