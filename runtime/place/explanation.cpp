#include "runtime/place/explanation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "core/base/text.hpp"

namespace shunt {
namespace {

/// For the inside of a label.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') result += '\\';
    result += c == '&' ? "&amp;" : std::string(1, c);
  }
  return result;
}

class Explainer {
 public:
  explicit Explainer(const Candidates& candidates)
      : candidates_(candidates), graph_(candidates.problem.graph) {
    std::tie(plan_, alternatives_) = explain_plan(candidates.problem);
    for (size_t index = 0; index < graph_.kernels.size(); ++index) {
      for (const Output& output : graph_.kernels[index].outputs) writers_[output.value] = index;
    }
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    std::set<std::string> notes;
    for (const Plan::Step& step : plan_.steps) {
      if (!candidates_.is_measured(step.device))
        notes.insert(id_of(step.device) + " has not been measured, so its times are guesses.");
      for (const Device* device : candidates_.devices_of(step)) {
        if (!device->running() && !candidates_.problem.is_forced)
          notes.insert(device->id() + " has not started. Its work stays on the CPU until that pays.");
      }
    }
    if (plan_.steps.size() > most_kernels_to_explain)
      notes.insert(fmt::format("Other choices are given for the first {} kernels.", most_kernels_to_explain));
    return {notes.begin(), notes.end()};
  }

  [[nodiscard]] std::string headline() const {
    return fmt::format("{} kernel{}, predicted to take {}{}", plan_.steps.size(),
                       plan_.steps.size() == 1 ? "" : "s", format_seconds(plan_.seconds),
                       plan_.side_by_side ? ", with the devices working side by side" : "");
  }

  [[nodiscard]] std::string table() const {
    Table rows{{"kernel", "reads", "where", "time", "whole plan", ""}};
    for (size_t index = 0; index < plan_.steps.size(); ++index) {
      std::string reads;
      for (const size_t value : graph_.kernels[index].values_read()) {
        reads += (reads.empty() ? "" : ", ") +
                 (writers_.contains(value) ? fmt::format("#{}", writers_.at(value) + 1) : stored(value));
      }
      const Plan::Step& step = plan_.steps[index];
      rows.push_back({title_of(index), reads, where(step), format_seconds(step.seconds),
                      format_seconds(plan_.seconds), "chosen"});
      for (const auto& [other, seconds] : alternatives_[index]) {
        rows.push_back({"", "", where(other), format_seconds(other.seconds), format_seconds(seconds),
                        verdict_on(seconds)});
      }
      for (const auto& [device, reason] : left_out_of(index))
        rows.push_back({"", "", id_of(device), "-", "-", reason});
    }
    return format_table(rows, "lllrrl");
  }

  [[nodiscard]] std::string nodes_and_edges() const {
    constexpr std::array colours{"#e8e8e8", "#bfe3c0", "#bcd7f5", "#f7dcae", "#e3c9ef"};
    std::string text;
    std::set<size_t> drawn;
    for (size_t index = 0; index < plan_.steps.size(); ++index) {
      const Plan::Step& step = plan_.steps[index];
      std::string label = fmt::format("{}\\l{}: {}\\l", escaped(title_of(index)), escaped(where(step)),
                                      format_seconds(step.seconds));
      for (const auto& [other, seconds] : alternatives_[index]) {
        label += fmt::format("lost: {}: {}, whole plan {}\\l", escaped(where(other)),
                             format_seconds(other.seconds), format_seconds(seconds));
      }
      text += fmt::format("  k{} [label=\"{}\", fillcolor=\"{}\"];\n", index, label,
                          colours.at(step.device % colours.size()));
      for (const size_t value : graph_.kernels[index].values_read()) {
        if (writers_.contains(value)) {
          text += fmt::format("  k{} -> k{} [label=\" {}\"];\n", writers_.at(value), index,
                              format_bytes(graph_.values[value].bytes()));
          continue;
        }
        if (drawn.insert(value).second) {
          text += fmt::format("  v{} [label=\"{}\", shape=ellipse, fillcolor=white];\n", value,
                              escaped(stored(value)));
        }
        text += fmt::format("  v{} -> k{};\n", value, index);
      }
    }
    return text;
  }

 private:
  [[nodiscard]] const std::string& id_of(size_t device) const { return candidates_.devices[device]->id(); }
  [[nodiscard]] const char* verdict_on(Seconds seconds) const {
    return seconds < plan_.seconds ? "lost: not clearly faster" : "lost";
  }

  [[nodiscard]] std::map<size_t, const char*> left_out_of(size_t kernel) const {
    std::map<size_t, const char*> reasons;
    const Problem& problem = candidates_.problem;
    for (size_t device = 1;
         device < problem.devices.size() && kernel < most_kernels_to_explain && !problem.is_forced;
         ++device) {
      if (plan_.steps[kernel].device == device ||
          std::ranges::count(alternatives_[kernel], device,
                             [](const Alternative& each) { return each.step.device; }) > 0)
        continue;
      reasons[device] =
          fits_in_memory(problem, kernel, device) ? "cannot run it whole" : "too large for its memory";
    }
    return reasons;
  }

  [[nodiscard]] std::string title_of(size_t index) const {
    return fmt::format("#{} {}", index + 1, description_of(graph_.kernels[index]));
  }

  [[nodiscard]] std::string stored(size_t value) const {
    const Problem::Location& location = candidates_.problem.locations[value];
    std::string places = location.on_host ? "the host" : "";
    for (size_t device = 0; device < candidates_.devices.size(); ++device) {
      if (location.on_devices[device]) places += (places.empty() ? "" : " and ") + id_of(device);
    }
    if (location.sharding) {
      places += fmt::format("{}{} devices, in shards", places.empty() ? "" : " and ",
                            candidates_.problem.group.count());
    }
    return fmt::format("{} on {}", format_bytes(graph_.values[value].bytes()), places);
  }

  [[nodiscard]] std::string where(const Plan::Step& step) const {
    if (step.form == Form::tiled) return id_of(step.device) + " in tiles";
    if (step.form == Form::sharded) return describe_sharding(step);
    std::string shares;
    for (const auto& [device, fraction] : step.shares)
      shares += fmt::format("{}{} {:.0f}%", shares.empty() ? "" : " + ", id_of(device), 100 * fraction);
    return !shares.empty() ? shares : id_of(step.device) + (step.streams ? " in blocks" : "");
  }

  const Candidates& candidates_;
  const KernelGraph& graph_;
  Plan plan_;
  std::vector<std::vector<Alternative>> alternatives_;
  std::map<size_t, size_t> writers_;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Explanation& explanation) {
  return stream << explanation.text;
}

Explanation explanation_of(const Candidates& candidates, std::vector<std::string> notes) {
  const Explainer explainer(candidates);
  std::ranges::copy(explainer.notes(), std::back_inserter(notes));
  std::string text = explainer.headline() + "\n\n" + explainer.table();
  std::string label = escaped(explainer.headline());
  for (const std::string& note : notes) {
    text += "\n" + printable(note);
    label += "\\n" + escaped(note);
  }
  return {text + (notes.empty() ? "" : "\n"),
          fmt::format("digraph plan {{\n  label=\"{}\";\n  node [shape=box, style=filled];\n{}}}\n", label,
                      explainer.nodes_and_edges())};
}

}  // namespace shunt
