#pragma once

#include <optional>

#include "core/expressions/expressions.hpp"
#include "core/kernel/custom_operation.hpp"
#include "plugins/plugin.hpp"

namespace shunt {

/// Throws an Error that says what is wrong with the operations that the table declares.
void check_operations(const shunt_plugin& table);

/// Of a table that has been checked.
inline std::span<const shunt_operation* const> operations_of(const shunt_plugin& table) {
  return {table.operations, static_cast<size_t>(table.operation_count)};
}

/// An operation that a plugin brings. It must outlive the nodes that it makes.
class PluginOperation : public CustomOperation {
 public:
  struct Sample {
    std::vector<TensorType> inputs;
    std::vector<shunt_scalar> scalars;
  };

  PluginOperation(const Plugin& plugin, const shunt_operation& declared)
      : CustomOperation(declared.name, plugin.name(), declared.flops), declared_(declared) {}

  [[nodiscard]] size_t output_count() const { return static_cast<size_t>(declared_.output_count); }
  [[nodiscard]] std::span<const shunt_attribute> attributes() const {
    return {declared_.attributes, static_cast<size_t>(declared_.attribute_count)};
  }
  /// The scalars, where no attribute is given.
  [[nodiscard]] std::vector<shunt_scalar> defaults() const;

  /// Its outputs. Throws an Error if it does not take such inputs, or if its shape rule is at fault.
  [[nodiscard]] std::vector<Expression> apply(std::span<const Expression> inputs,
                                              std::vector<shunt_scalar> scalars) const;

  /// Nothing past the last variant. Throws an Error if it describes what cannot be an input.
  [[nodiscard]] std::optional<Sample> sample(int variant, int64_t elements) const;

  /// Throws a DeviceError if it fails.
  void run_on_host(const shunt_kernel& kernel) const { call_checked(declared_.run_on_host, &kernel); }

 private:
  const shunt_operation& declared_;
};

}  // namespace shunt
