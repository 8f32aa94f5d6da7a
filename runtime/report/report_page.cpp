// The report as one page of HTML. It has no script, and fetches nothing.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <ranges>

#include "runtime/report/report.hpp"

namespace shunt {
namespace {

using timeline::Span;

constexpr const char* head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>shunt report</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h2 { margin: 1.8em 0 .4em }
.verdict { font-size: 19px; white-space: pre-line }
summary { cursor: pointer; margin: .6em 0 }
pre { white-space: pre-wrap; font-size: 13px }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: left; white-space: nowrap; border-bottom: 1px solid #8884 }
td:last-child:not(.r) { white-space: normal; min-width: 14em }
.r { text-align: right }
svg { width: 100%; min-width: 700px; font-size: 13px }
text { fill: currentColor }
line { stroke: #8886 }
</style>
<h1>shunt report</h1>
)";

constexpr double width = 1100;
constexpr double label_width = 300;
constexpr double plot_width = 720;
constexpr double row_height = 22;
constexpr size_t most_rows_of_a_list = 40;
constexpr const char* grey = "#999";

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool is_markup = std::string_view("&<>\"'\n").find(c) != std::string_view::npos;
    result += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : printable({&c, 1});
  }
  return result;
}

std::string table_of(const Table& rows, std::string_view alignment) {
  std::string text = "<div><table>";
  for (const std::vector<std::string>& row : rows) {
    text += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      text += fmt::format("<{0}{1}>{2}</{0}>", &row == rows.data() ? "th" : "td",
                          alignment[i] == 'r' ? " class=r" : "", escaped(row[i]));
    }
    text += "</tr>\n";
  }
  return text + "</table></div>\n";
}

std::string picture(double height, const std::string& shapes) {
  return fmt::format("<div><svg viewBox='0 0 {} {}'>\n{}</svg></div>\n", width, height, shapes);
}

std::string label(double x, double y, std::string_view text, const char* anchor = "start") {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor, escaped(text));
}

std::string line(double x1, double y1, double x2, double y2) {
  return fmt::format("<line x1='{:.1f}' y1='{:.1f}' x2='{:.1f}' y2='{:.1f}'/>\n", x1, y1, x2, y2);
}

std::string bar(double x, double y, double length, const char* colour, std::string_view tip) {
  return fmt::format(
      "<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{}' fill='{}'><title>{}</title></rect>\n", x, y + 3,
      std::max(length, 1.0), row_height - 6, colour, escaped(tip));
}

std::string folded(const char* title, const std::string& contents) {
  return fmt::format("<details><summary>{}</summary>\n{}</details>\n", title, contents);
}

/// A time and a colour for each title.
using Bars = std::map<std::string, std::pair<Seconds, const char*>>;

std::string picture_of(const Bars& bars) {
  constexpr size_t most_bars = 12;
  constexpr size_t longest_label = 42;
  std::multimap<Seconds, std::string, std::greater<>> longest_first;
  for (const auto& [title, total] : bars) longest_first.emplace(total.first, title);
  std::string shapes;
  double y = 0;
  for (const auto& [seconds, title] : longest_first | std::views::take(most_bars)) {
    if (seconds <= 0) break;
    const double length = plot_width * seconds / longest_first.begin()->first;
    const std::string shown =
        title.size() > longest_label ? "..." + title.substr(title.size() - longest_label + 3) : title;
    shapes += label(label_width - 8, y + 15, shown, "end") +
              bar(label_width, y, length, bars.at(title).second, title) +
              label(label_width + length + 6, y + 15, format_seconds(seconds));
    y += row_height;
  }
  return picture(y, shapes);
}

std::string title_of(const Report::Operation& row) {
  return fmt::format("{} {} {}{}on {}", row.name, row.dtype, row.size, row.size.empty() ? "" : " ",
                     shown_device(row.device));
}

class Page {
 public:
  explicit Page(const Findings& findings) : findings_(findings), report_(findings.report) {}

  std::string text() {
    std::string page = head + fmt::format("<p class=verdict>{}</p>\n<pre>{}</pre>\n",
                                          escaped(verdict_of(findings_)), escaped(notes_on(findings_)));
    if (const std::optional<Prediction>& what_if = findings_.what_if) {
      page += fmt::format("<h2>On {}</h2><pre>{}</pre>\n", escaped(what_if->profile),
                          escaped(summary_of(*what_if, report_)));
      page += table_of(rows_of(*what_if), "llllrrrr");
    }
    if (!findings_.breakdown.libraries.empty() || !report_.operations.empty())
      page += "<h2>Where the time went</h2>\n" + samples();
    if (report_.operations.empty()) return page;
    page += "<h3>In the calls that shunt saw</h3>\n" + bars_of_calls() +
            folded("Every row", table_of(rows_of(report_), "llllrrrrl"));
    if (!report_.lines.empty())
      page += fmt::format("<pre>{}</pre>\n", escaped(lines_in(report_, most_rows_of_a_list)));
    page += fmt::format("<pre>{}</pre>\n<h2>Timeline</h2>\n", escaped(devices_in(report_))) + timelines();
    return page + "<h2>Predicted against measured</h2>\n" + scatter();
  }

 private:
  const char* colour_of(const std::string& device) {
    if (device == "the program") return grey;
    constexpr std::array palette{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"};
    return palette.at(colours_.try_emplace(device, colours_.size()).first->second % palette.size());
  }

  [[nodiscard]] std::string samples() const {
    const Breakdown& breakdown = findings_.breakdown;
    if (breakdown.libraries.empty()) return "";
    Bars libraries;
    std::multimap<Seconds, std::vector<std::string>, std::greater<>> functions;
    for (const Breakdown::Library& library : breakdown.libraries) {
      libraries[library.name] = {library.seconds, grey};
      for (const auto& [name, seconds] : library.functions) {
        functions.insert(
            {seconds, {library.name, format_seconds(seconds), name.empty() ? "(no symbol)" : name}});
      }
    }
    Table rows{{"library", "time", "function"}};
    for (const auto& [seconds, row] : functions | std::views::take(most_rows_of_a_list)) rows.push_back(row);
    constexpr double least_share = 0.005;
    std::string text = "<p>The whole run, by sampling.</p>\n" + picture_of(libraries);
    if (rows.size() > 1) text += folded("By function", table_of(rows, "lrl"));
    if (const Table lines = lines_of(breakdown, most_rows_of_a_list, least_share); lines.size() > 1)
      text += table_of(lines, "lrrl");
    return text;
  }

  std::string bars_of_calls() {
    Bars totals;
    for (const Report::Operation& row : report_.operations) {
      auto& [seconds, colour] = totals[title_of(row)];
      seconds += row.seconds;
      colour = colour_of(shown_device(row.device));
    }
    totals["shunt's loading, measuring and waiting"] = {report_.overhead_seconds, grey};
    return picture_of(totals);
  }

  std::string timelines() {
    const std::vector<Span>& spans = findings_.spans;
    if (spans.empty()) return "<p>No call was large enough to be planned.</p>\n";
    const Seconds first = spans.front().begin;
    Seconds end = first;
    for (const Span& span : spans) end = std::max(end, span.begin + span.seconds);
    // A call that uses a device's queues shows most.
    const auto interest = [](const Span& span) {
      return std::pair(span.lane == timeline::Lane::calls &&
                           std::string_view(span.device).find(':') != std::string_view::npos,
                       span.seconds);
    };
    const Span& longest = *std::ranges::max_element(spans, {}, interest);
    std::string whole =
        std::ranges::any_of(spans, timeline::marks_the_limit)
            ? fmt::format("<p>Only the first {} spans of each process.</p>\n", timeline::most_spans)
            : "<p>From the first planned call to the last.</p>\n";
    whole += lanes(first, end);
    if (longest.seconds > (end - first) / 2 || longest.seconds <= 0) return whole;
    return whole + fmt::format("<p>A close-up of the longest call, {}.</p>\n", escaped(longest.name)) +
           lanes(longest.begin, longest.begin + longest.seconds);
  }

  // Spans that are too short to tell apart are drawn as one, which bounds the size of the page.
  std::string lanes(Seconds begin, Seconds end) {
    struct Run {
      double left, right;
      const Span* first;
      size_t count;
    };
    const auto x_of = [&](Seconds time) {
      return label_width + (plot_width * std::clamp((time - begin) / std::max(end - begin, 1e-9), 0.0, 1.0));
    };
    const bool has_processes = std::ranges::count(findings_.spans, findings_.spans.front().process,
                                                  &Span::process) < std::ssize(findings_.spans);
    std::map<std::string, std::vector<Run>> runs;
    for (const Span& span : findings_.spans) {
      if (span.begin > end || span.begin + span.seconds < begin) continue;
      std::string name = timeline::lane_name(span);
      name.replace(0, std::strlen(span.device), shown_device(span.device));
      std::vector<Run>& lane = runs[(has_processes ? fmt::format("process {}: ", span.process) : "") + name];
      const Run run{x_of(span.begin), x_of(span.begin + span.seconds), &span, 1};
      if (lane.empty() || run.right - lane.back().left > 2) {
        lane.push_back(run);
        continue;
      }
      lane.back().right = std::max(lane.back().right, run.right);
      ++lane.back().count;
    }
    std::string shapes;
    double y = 0;
    for (const auto& [name, lane] : runs) {
      shapes += label(label_width - 8, y + 15, name, "end") +
                line(label_width, y + row_height, label_width + plot_width, y + row_height);
      for (const auto& [left, right, first, count] : lane) {
        const std::string tip = count > 1
                                    ? fmt::format("{} and {} more", first->name, count - 1)
                                    : fmt::format("{}, {}", first->name, format_seconds(first->seconds));
        shapes += bar(left, y, right - left - 0.5, colour_of(shown_device(first->device)), tip);
      }
      y += row_height;
    }
    constexpr int ticks = 4;
    for (int tick = 0; tick <= ticks; ++tick) {
      const double x = label_width + (plot_width * tick / ticks);
      shapes += line(x, 0, x, y + 4) +
                label(x, y + 18, tick == 0 ? "0" : format_seconds((end - begin) * tick / ticks), "middle");
    }
    return picture(y + row_height + 4, shapes);
  }

  std::string scatter() {
    struct Point {
      Seconds predicted, measured;
      const Report::Operation* row;
    };
    std::vector<Point> points;
    double least = INFINITY;
    double most = -least;
    for (const Report::Operation& row : report_.operations) {
      if (row.predicted_seconds <= 0 || row.seconds <= 0) continue;
      const auto calls = static_cast<double>(row.calls);
      const Point& point =
          points.emplace_back(Point{row.predicted_seconds / calls, row.seconds / calls, &row});
      least = std::min(least, std::floor(std::log10(std::min(point.predicted, point.measured))));
      most = std::max(most, std::floor(std::log10(std::max(point.predicted, point.measured))) + 1);
    }
    if (points.empty()) {
      return "<p>Nothing was predicted, since these devices had not all been measured. <code>shunt "
             "tune</code> "
             "measures.</p>\n";
    }
    constexpr double side = 340;
    constexpr double top = 12;
    const auto along = [&](Seconds seconds) { return side * (std::log10(seconds) - least) / (most - least); };
    std::string shapes = line(label_width, top + side, label_width + side, top) +
                         label(label_width + (side / 2), top + side + 40, "predicted", "middle") +
                         label(label_width - 80, top + (side / 2), "measured", "end");
    for (auto power = static_cast<int>(least); power <= most; ++power) {
      const double at = along(std::pow(10.0, power));
      const std::string text = format_seconds(std::pow(10.0, power));
      shapes += line(label_width + at, top, label_width + at, top + side) +
                label(label_width + at, top + side + 18, text, "middle") +
                line(label_width, top + side - at, label_width + side, top + side - at) +
                label(label_width - 8, top + side - at + 4, text, "end");
    }
    for (const auto& [predicted, measured, row] : points) {
      shapes += fmt::format(
          "<circle cx='{:.1f}' cy='{:.1f}' r='5' fill='{}' opacity='.8'><title>{}: predicted {}, measured "
          "{}</title></circle>\n",
          label_width + along(predicted), top + side - along(measured), colour_of(shown_device(row->device)),
          escaped(title_of(*row)), format_seconds(predicted), format_seconds(measured));
    }
    for (double y = top; const auto& [device, index] : colours_) {
      shapes += bar(label_width + side + 40, y, 16, colour_of(device), device) +
                label(label_width + side + 62, y + 15, device);
      y += row_height;
    }
    return "<p>The mean time of a call, for each row of the table. Above the diagonal, it was slower than "
           "predicted.</p>\n" +
           picture(top + side + 50, shapes);
  }

  const Findings& findings_;
  const Report& report_;
  std::map<std::string, size_t> colours_;
};

}  // namespace

std::string to_html(const Findings& findings) { return Page(findings).text(); }

}  // namespace shunt
