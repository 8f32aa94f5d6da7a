// Evaluation, files, plugins' operations, devices, settings and the report.
#include <nlohmann/json.hpp>

#include "frontends/array/bridge.hpp"
#include "frontends/python/array_object.hpp"
#include "frontends/python/module.hpp"

namespace shunt::python {
namespace {

using Json = nlohmann::json;
using Texts = std::vector<std::string>;

constexpr auto setting_members = std::to_array<std::pair<std::string_view, std::string Settings::*>>({
    {"devices", &Settings::devices},
    {"force", &Settings::force},
    {"memory_limit", &Settings::memory_limit},
    {"plugin_path", &Settings::plugin_path},
    {"cache_dir", &Settings::cache_dir},
    {"report", &Settings::report},
    {"log", &Settings::log},
    {"precision", &Settings::precision},
    {"reproducible", &Settings::reproducible},
    {"trace", &Settings::trace},
    {"timeout", &Settings::timeout},
    {"cache_limit", &Settings::cache_limit},
    {"plugin_options", &Settings::plugin_options},
    {"local_rank", &Settings::local_rank},
    {"isolate", &Settings::isolate},
    {"disable", &Settings::disable},
});
static_assert(setting_members.size() * sizeof(std::string) == sizeof(Settings));

std::vector<Texts> named_settings() {
  const Settings now = settings();
  std::vector<Texts> pairs;
  pairs.reserve(setting_members.size());
  for (const auto& [name, member] : setting_members) pairs.push_back({std::string(name), now.*member});
  return pairs;
}

std::monostate change_settings(const std::vector<std::pair<std::string, std::string>>& changes) {
  Settings next = settings();
  for (const auto& [name, value] : changes) {
    const auto* found =
        std::ranges::find(setting_members, name, &decltype(setting_members)::value_type::first);
    if (found == setting_members.end())
      throw Error("configure: there is no setting named " + name, Error::Kind::type);
    next.*found->second = value;
  }
  configure(next);
  return {};
}

std::string text_of(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::string devices_as_json() {
  Json all = Json::array();
  for (const DeviceInfo& each : devices()) {
    all.push_back({{"id", each.id},
                   {"name", each.name},
                   {"memory_bytes", each.memory_bytes},
                   {"compute_units", each.compute_units},
                   {"driver", each.driver},
                   {"why_unused", each.why_unused}});
  }
  return text_of(all);
}

/// A view has no value to keep, so the array behind it is computed.
template <void (*Evaluate)(std::span<const Array>)>
std::monostate evaluate(const std::vector<PyObject*>& objects) {
  std::vector<Array> arrays;
  for (PyObject* object : objects) {
    if (!is_an_array(object)) refuse("an array of shunt's", object);
    arrays.push_back(whole_value_of(object));
  }
  wait_for([arrays = std::move(arrays)] { Evaluate(arrays); });
  return {};
}

Object replace_placement(const std::optional<std::string>& devices) {
  if (devices) wait_for([devices = *devices] { const Placement exists(devices); });
  const std::optional<std::string> before = std::exchange(forced_devices(), devices);
  return before ? to_python(*before) : shared(Py_None);
}

std::vector<Array> call_operation(const std::string& name, const std::vector<Array>& inputs,
                                  const std::vector<std::pair<std::string, Scalar>>& given) {
  std::vector<Attribute> attributes;
  attributes.reserve(given.size());
  for (const auto& [attribute, value] : given) attributes.push_back({attribute, value});
  return call_for_all(name, inputs, attributes);
}

}  // namespace

void add_runtime_functions(Module& module) {
  module.add("eval", evaluate<eval>);
  module.add("async_eval", evaluate<async_eval>);
  module.add("replace_placement", replace_placement);
  module.add_waiting("explain", +[](const Array& x) { return explain(x).text; });
  module.add(
      "to_string", +[](PyObject* x) { return result_of([x = value_to_read(x)] { return to_string(x); }); });
  module.add_waiting(
      "load", +[](const std::string& path, bool is_mapped) {
        return is_mapped ? load_mapped(path) : load_as_stored(path);
      });
  module.add_waiting(
      "save", +[](const std::string& path, const Array& x) { return save(path, x), std::monostate{}; });
  module.add_waiting("call", call_operation);
  module.add_waiting("plugin_operations", plugin_operations);
  module.add_waiting("devices", devices_as_json);
  module.add_waiting("settings", named_settings);
  module.add_waiting("configure", change_settings);
  static auto& since_the_mark = *new std::function<Report()>(report);
  module.add_waiting(
      "mark_report", +[] { return since_the_mark = detail::begin_report(), std::monostate{}; });
  module.add_waiting("table_since_the_mark", +[] { return to_table(since_the_mark()); });
  module.add_waiting(
      "report", +[] {
        const Report now = report();
        return Texts{to_json(now), to_table(now)};
      });
}

}  // namespace shunt::python
