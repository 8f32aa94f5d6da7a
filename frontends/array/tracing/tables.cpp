#include "frontends/array/tracing/tables.hpp"

#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/fusion/snapshot.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/tracing/trace.hpp"
#include "frontends/array/views.hpp"

namespace shunt {

Tables::Row Tables::start_of(const Array& table) {
  auto [node, access] = table_of(unwrap(table));
  const auto number = static_cast<int32_t>(std::ranges::find(nodes, node) - nodes.begin());
  if (number == std::ssize(nodes)) nodes.push_back(std::move(node));
  return {number, table.dtype(), table.shape(), std::move(access)};
}

// One argument serves every read along that axis, so that their equal parts are computed once. A scalar's
// step serves in any block.
StepId Tables::shared_integer(const Row& row, Role role, int64_t value) {
  const auto [found, is_new] = integers_.try_emplace({row.table, row.axis, role, value});
  if (is_new) found->second = trace_.integer(value);
  return found->second;
}

StepId Tables::gather(const Row& row, std::optional<StepId> position) {
  Tracer& tracer = trace_.tracer();
  if (element_count(row.shape) == 0) return tracer.literal(row.dtype, 0);  // the index has been reported
  const StepId offset = shared_integer(row, Role::offset, row.access.offset);
  return tracer.add(SHUNT_OP_GATHER, row.dtype,
                    position ? tracer.apply(SHUNT_OP_ADD, *position, offset) : offset, row.table);
}

Traced Tables::advance(Row row, std::optional<StepId> position, const TracedArgument& index) {
  Tracer& tracer = trace_.tracer();
  const int64_t extent = row.shape[row.axis];
  const int64_t stride = row.access.strides[row.axis];
  const auto complaint = [axis = row.axis, shape = row.shape](int64_t found) {
    return fmt::format("map: {} is out of range for axis {} of the shape {}", found, axis, to_string(shape));
  };
  if (const std::optional<int64_t> known = Trace::integer_in(index)) {
    if (*known < 0 || *known >= extent) throw Error(complaint(*known));
    row.access.offset += *known * stride;
  } else {
    const StepId given = trace_.integer_of("index", index);
    StepId term = tracer.guard(given, shared_integer(row, Role::extent, extent), extent,
                               [&] { return trace_.code_for(given, complaint); });
    if (stride != 1) term = tracer.apply(SHUNT_OP_MULTIPLY, term, shared_integer(row, Role::stride, stride));
    position = position ? tracer.apply(SHUNT_OP_ADD, *position, term) : term;
  }
  if (++row.axis == row.shape.size()) return trace_.hold(gather(row, position));
  return trace_.hold_row(position.value_or(tracer.literal(int64, 0)), std::move(row));
}

Traced Tables::read(const Array& table, const TracedArgument& index) {
  if (table.ndim() == 0) throw Error("map: an array with no axes cannot be indexed. Use it as a number");
  return advance(start_of(table), std::nullopt, index);
}

Traced Tables::read_on(const Traced& row, const TracedArgument& index) {
  const auto found = rows_.find(Trace::variable_of(row));
  if (found == rows_.end())
    throw Error("map: a number cannot be indexed. There is one index more than the array has axes");
  return advance(found->second, trace_.tracer().load(found->first), index);
}

StepId Tables::only_element_of(const Array& array) {
  if (array.size() != 1) {
    throw Error(fmt::format("map: an array of shape {} is not a number. Give it an index, or pass it to map",
                            to_string(array.shape())));
  }
  const auto* same = std::get_if<node_kind::Constant>(&unwrap(array).node->kind());
  return same != nullptr ? trace_.scalar(array.dtype(), same->value) : gather(start_of(array), std::nullopt);
}

void Tables::share_row(StepId variable, StepId copy) {
  if (const auto found = rows_.find(variable); found != rows_.end()) add_row(copy, found->second);
}

void Tables::require_a_number(StepId variable) const {
  const auto found = rows_.find(variable);
  if (found == rows_.end()) return;
  const Row& row = found->second;
  throw Error(fmt::format("map: an array of shape {} needs {} indices, as in x[i][j], but has had {}",
                          to_string(row.shape), row.shape.size(), row.axis));
}

// A lambda may make an array anew in each call. Only if the two graphs differ does anything have to be
// computed.
bool Tables::are_equal(const NodePtr& one, const NodePtr& other) {
  if (one == other) return true;
  if (one->elements() != other->elements()) return false;
  if (const Snapshot both = take_snapshot(std::array{one, other}); both.roots[0] == both.roots[1])
    return true;
  const Array a = ArrayAccess::wrap_lazily({one, {one->elements()}});
  const Array b = ArrayAccess::wrap_lazily({other, {other->elements()}});
  return all((a == b) | (isnan(a) & isnan(b))).item<bool>();
}

Traced detail::read_at(const Array& table, const Traced& index) {
  return Trace::of(index).tables().read(table, index);
}

Traced Traced::operator[](const TracedArgument& index) const {
  return Trace::of(*this).tables().read_on(*this, index);
}

}  // namespace shunt
