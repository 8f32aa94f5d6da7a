#include <fmt/core.h>

#include <shunt/call.hpp>

#include "core/base/text.hpp"
#include "frontends/array/access.hpp"
#include "runtime/evaluate/runtime.hpp"

namespace shunt {
namespace {

template <class Named>
std::string names_of(const Named& all) {
  std::string names;
  for (const auto& each : all) names += (names.empty() ? "" : ", ") + std::string(each.name);
  return names.empty() ? "none" : names;
}

const PluginOperation& operation_named(std::string_view name) {
  Inventory& inventory = Runtime::instance().inventory();
  const std::deque<PluginOperation>& all = inventory.load_operations();
  const auto found = std::ranges::find(all, name, &Operation::name);
  if (found != all.end()) return *found;
  std::string skipped;
  for (const auto& [plugin, reason] : inventory.rejected()) {
    const bool has_loaded = std::ranges::count(inventory.platforms(), plugin, &Platform::name) > 0;
    if (!has_loaded) skipped += fmt::format("\n  {}: skipped, {}", plugin, reason);
  }
  throw Error(fmt::format(
      "call: no plugin has an operation \"{}\". They have {}. Add the plugin's folder to SHUNT_PLUGIN_PATH{}",
      printable(name), names_of(all), skipped));
}

std::vector<shunt_scalar> scalars_for(const PluginOperation& operation, const std::vector<Attribute>& given) {
  const std::span<const shunt_attribute> declared = operation.attributes();
  std::vector<shunt_scalar> scalars = operation.defaults();
  for (const auto& [name, value] : given) {
    const auto found = std::ranges::find(declared, name, &shunt_attribute::name);
    if (found == declared.end()) {
      throw Error(fmt::format("{}: there is no attribute \"{}\". It has {}", operation.name, printable(name),
                              names_of(declared)));
    }
    if (std::ranges::count(given, name, &Attribute::name) > 1)
      throw Error(fmt::format("{}: the attribute {} is given twice", operation.name, name));
    scalars[static_cast<size_t>(found - declared.begin())] =
        ArrayAccess::value_as(fmt::format("{}: the attribute {}", operation.name, name), value,
                              found->is_real != 0 ? float64 : int64);
  }
  for (const shunt_attribute& attribute : declared) {
    if (attribute.is_required != 0 && std::ranges::count(given, attribute.name, &Attribute::name) == 0)
      throw Error(fmt::format("{}: needs the attribute {}", operation.name, attribute.name));
  }
  return scalars;
}

std::vector<Array> outputs_of(const PluginOperation& operation, const std::vector<Array>& inputs,
                              const std::vector<Attribute>& attributes) {
  std::vector<Expression> operands(inputs.size());
  std::ranges::transform(inputs, operands.begin(), unwrap);
  const std::vector<Expression> results = operation.apply(operands, scalars_for(operation, attributes));
  std::vector<Array> outputs(results.size());
  std::ranges::transform(results, outputs.begin(), wrap);
  return outputs;
}

}  // namespace

Array call(std::string_view operation, const std::vector<Array>& inputs,
           const std::vector<Attribute>& attributes) {
  const PluginOperation& found = operation_named(operation);
  if (found.output_count() != 1)
    throw Error(fmt::format("{}: gives {} arrays. Use call_for_all", found.name, found.output_count()));
  return outputs_of(found, inputs, attributes).front();
}

std::vector<Array> call_for_all(std::string_view operation, const std::vector<Array>& inputs,
                                const std::vector<Attribute>& attributes) {
  return outputs_of(operation_named(operation), inputs, attributes);
}

std::vector<std::string> plugin_operations() {
  const std::deque<PluginOperation>& all = Runtime::instance().inventory().load_operations();
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), &Operation::name);
  return names;
}

}  // namespace shunt
