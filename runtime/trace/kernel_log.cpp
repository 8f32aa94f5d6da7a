#include "runtime/trace/kernel_log.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/operations/operations.hpp"
#include "core/types/shape.hpp"
#include "runtime/os/files.hpp"

namespace shunt {
namespace {

using Json = nlohmann::json;

template <class Numbers>
Json list_of(const Numbers& numbers) {
  return std::vector<int64_t>(numbers.begin(), numbers.end());
}

template <class Numbers>
Numbers numbers_from(const Json& json) {
  Numbers numbers;
  for (const int64_t number : json.get<std::vector<int64_t>>()) numbers.push_back(number);
  return numbers;
}

Json json_of(const Operand& operand, size_t value) {
  return {value,          list_of(operand.strides), operand.axes,        operand.rank,
          operand.offset, operand.is_table,         operand.is_imaginary};
}

Operand operand_from(const Json& json) {
  return {json.at(0), numbers_from<Strides>(json.at(1)), json.at(2), json.at(3), json.at(4), json.at(5),
          json.at(6)};
}

Json json_of(const KernelGraph& graph, const Kernel& kernel) {
  Json json{{"operation", kernel.operation->name},
            {"dtype", kernel.dtype},
            {"extents", list_of(kernel.extents)},
            {"reduction", kernel.reduction},
            {"reduced_rank", kernel.reduced_rank},
            {"reports", kernel.reports},
            {"modes", kernel.modes},
            {"precision", kernel.precision},
            {"is_lowered", kernel.lowered != nullptr}};
  std::map<size_t, size_t> places;
  const auto place_of = [&](size_t index) {
    const Value& value = graph.values[index];
    const auto [found, is_new] = places.try_emplace(index, places.size());
    if (is_new)
      json["values"].push_back({value.dtype, value.elements, value.triangle.side, value.triangle.order});
    return found->second;
  };
  for (const Operand& input : kernel.inputs) {
    Json entry = json_of(input, place_of(input.value));
    json["inputs"].push_back(std::move(entry));
  }
  for (const Output& output : kernel.outputs) {
    Json entry = {json_of(output, place_of(output.value)),
                  output.updates ? Json(place_of(*output.updates)) : Json(), output.overwritten};
    json["outputs"].push_back(std::move(entry));
  }
  for (const Operand& counter : kernel.counters) json["counters"].push_back(json_of(counter, 0));
  for (const shunt_scalar& scalar : kernel.scalars) json["scalars"].push_back(scalar.integer);
  for (const auto& [opcode, dtype, operands] : kernel.steps)
    json["steps"].push_back({opcode, dtype, operands[0], operands[1], operands[2]});
  return json;
}

KernelGraph graph_from(const Json& json) {
  const auto all = [&](const char* name) { return json.value(name, Json::array()); };
  KernelGraph graph;
  for (const Json& value : all("values")) {
    graph.values.push_back(
        {.dtype = value.at(0), .elements = value.at(1), .triangle = {value.at(2), value.at(3)}});
  }
  Kernel kernel{.operation = find_operation(json.at("operation").get<std::string>()),
                .dtype = json.at("dtype"),
                .extents = numbers_from<Shape>(json.at("extents")),
                .reduction = json.at("reduction"),
                .reduced_rank = json.at("reduced_rank"),
                .reports = json.at("reports"),
                .modes = json.at("modes"),
                .precision = json.at("precision")};
  for (const Json& input : all("inputs")) kernel.inputs.push_back(operand_from(input));
  for (const Json& output : all("outputs")) {
    kernel.outputs.push_back(
        {operand_from(output.at(0)),
         output.at(1).is_null() ? std::nullopt : std::optional(output.at(1).get<size_t>()), output.at(2)});
    graph.results.push_back(kernel.outputs.back().value);
  }
  for (const Json& counter : all("counters")) kernel.counters.push_back(operand_from(counter));
  for (const Json& scalar : all("scalars")) kernel.scalars.push_back({.integer = scalar});
  for (const Json& step : all("steps"))
    kernel.steps.push_back({step.at(0), step.at(1), {step.at(2), step.at(3), step.at(4)}});
  if (kernel.operation == nullptr) return {};
  if (json.at("is_lowered").get<bool>()) kernel.lowered = kernel.operation->lower(kernel);
  graph.kernels.push_back(std::move(kernel));
  return graph;
}

}  // namespace

void KernelLog::add(const KernelGraph& graph, Seconds seconds) {
  constexpr double least_work = 1e6;
  constexpr size_t most_kernels = 4096;
  double all_work = 0;
  for (const Kernel& kernel : graph.kernels) all_work += work_of(kernel);
  for (const Kernel& kernel : graph.kernels) {
    if (work_of(kernel) < least_work || kernel.writes_a_part) continue;
    const std::string key =
        timing_class_of(kernel) + name_of(kernel.dtype) + kernel.modes + to_string(kernel.extents);
    const std::lock_guard lock(mutex_);
    if (totals_.size() >= most_kernels && !totals_.contains(key)) continue;
    Totals& totals = totals_[key];
    totals.seconds += seconds * work_of(kernel) / all_work;
    // Writing as it goes needs no exit handler.
    if (totals.seconds <= 2 * totals.written) continue;
    const Json line{
        {"key", key}, {"seconds", totals.seconds - totals.written}, {"kernel", json_of(graph, kernel)}};
    append_to_file(file_, line.dump() + "\n");
    totals.written = totals.seconds;
  }
}

std::vector<KernelGraph> KernelLog::read(const std::string& file) {
  std::map<std::string, std::pair<Seconds, KernelGraph>> by_key;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const Json json = Json::parse(line, nullptr, false);
    if (json.is_discarded()) continue;  // a full disk has cut it short
    auto& [seconds, graph] = by_key[json.at("key")];
    seconds += json.at("seconds").get<double>();
    graph = graph_from(json.at("kernel"));
  }
  std::multimap<Seconds, KernelGraph*, std::greater<>> by_time;
  for (auto& [key, entry] : by_key) by_time.emplace(entry.first, &entry.second);
  std::vector<KernelGraph> graphs;
  for (const auto& [seconds, graph] : by_time) {
    if (!graph->kernels.empty()) graphs.push_back(std::move(*graph));
  }
  return graphs;
}

}  // namespace shunt
