#pragma once

#include <map>
#include <shunt/traced.hpp>

#include "core/graph/node.hpp"
#include "core/program/body.hpp"

namespace shunt {

class Trace;

/// The arrays that a lambda reads by index.
class Tables {
 public:
  /// A read that has had some of its indices. Its variable holds the traced part of its position.
  struct Row {
    int32_t table;
    DType dtype;
    Shape shape;
    Access access;
    size_t axis = 0;
  };

  explicit Tables(Trace& trace) : trace_(trace) {}

  Traced read(const Array& table, const TracedArgument& index);
  Traced read_on(const Traced& row, const TracedArgument& index);
  /// Throws if it has more.
  StepId only_element_of(const Array& array);

  void add_row(StepId variable, Row row) { rows_.emplace(variable, std::move(row)); }
  [[nodiscard]] bool is_a_row(StepId variable) const { return rows_.contains(variable); }
  /// If the first is a row, so is the second from now on.
  void share_row(StepId variable, StepId copy);
  void require_a_number(StepId variable) const;

  /// Whether two tables have the same elements, which may have to be computed.
  static bool are_equal(const NodePtr& one, const NodePtr& other);

  std::vector<NodePtr> nodes;

 private:
  enum class Role { extent, stride, offset };

  Row start_of(const Array& table);
  Traced advance(Row row, std::optional<StepId> position, const TracedArgument& index);
  StepId gather(const Row& row, std::optional<StepId> position);
  StepId shared_integer(const Row& row, Role role, int64_t value);

  Trace& trace_;
  std::map<StepId, Row> rows_;
  std::map<std::tuple<int32_t, size_t, Role, int64_t>, StepId> integers_;
};

}  // namespace shunt
