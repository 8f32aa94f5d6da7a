#include "frontends/array/ranges.hpp"

#include <fmt/core.h>

#include <limits>
#include <shunt/error.hpp>

#include "core/types/dtype.hpp"
#include "runtime/device/storage.hpp"

namespace shunt {
namespace {

constexpr int64_t most_to_check_at_once = int64_t{1} << 16;

/// Nothing if they are not at hand, too many, or in memory that the program may yet change.
std::optional<std::vector<int64_t>> known_values(const Node& node) {
  if (const auto* same = std::get_if<node_kind::Constant>(&node.kind()))
    return std::vector{same->value.integer};
  const std::shared_ptr<Storage> storage = node.state().storage;
  if (storage) storage->restore();
  const std::optional<HostCopy> copy = storage ? storage->host_copy() : std::nullopt;
  if (!copy || storage->is_borrowed() || node.elements() > most_to_check_at_once) return std::nullopt;
  const auto widened = [&](const auto* first) {
    return std::vector<int64_t>(first, first + node.elements());
  };
  switch (node.dtype()) {
    case int8: return widened(reinterpret_cast<const int8_t*>(copy->data));
    case uint8: return widened(reinterpret_cast<const uint8_t*>(copy->data));
    case int16: return widened(reinterpret_cast<const int16_t*>(copy->data));
    case uint16: return widened(reinterpret_cast<const uint16_t*>(copy->data));
    case uint32: return widened(reinterpret_cast<const uint32_t*>(copy->data));
    case int32: return widened(reinterpret_cast<const int32_t*>(copy->data));
    default: return widened(reinterpret_cast<const int64_t*>(copy->data));
  }
}

}  // namespace

Expression within(const Expression& x, int64_t low, int64_t high,
                  std::function<std::string(int64_t)> complaint, Error::Kind kind) {
  if (is_unsigned(x.dtype())) low = 0;  // the greatest have the bits of negative numbers
  using namespace expression;
  if (x.dtype() == boolean || x.node->elements() == 0) return x;
  if (const std::optional<std::vector<int64_t>> values = known_values(*x.node)) {
    for (const int64_t value : *values) {
      if (value < low || value > high) throw Error(complaint(value), kind);
    }
    return x;
  }
  const auto apply = [](shunt_opcode opcode, const Expression& a, const Expression& b) {
    return elementwise("", opcode, {a, b});
  };
  const auto number = [](int64_t value) { return whole_number(int64, value); };
  const Expression wide = cast({x.node, {x.node->elements()}}, int64);
  const Expression fits = apply(SHUNT_OP_AND, apply(SHUNT_OP_LESS_EQUAL, number(low), wide),
                                apply(SHUNT_OP_LESS_EQUAL, wide, number(high)));
  // With the sign bit flipped, 0 is the lowest of all, so the greatest is a culprit if there is one.
  constexpr int64_t sign_bit = std::numeric_limits<int64_t>::min();
  const Expression evidence = reduce(
      "", SHUNT_REDUCE_MAX, apply(SHUNT_OP_XOR, where(fits, number(0), wide), number(sign_bit)), {0}, false);
  const Expression harmless{cast(where(fits, wide, number(0)), x.dtype()).node, x.shape};
  return checked(
      harmless, evidence,
      {sign_bit, [complaint = std::move(complaint)](int64_t found) { return complaint(found ^ sign_bit); },
       kind});
}

Array positions_along(const char* name, const Shape& shape, size_t axis, const Array& indices) {
  if (!is_integer(indices.dtype())) {
    throw Error(
        fmt::format("{}: the indices must be integers, but they are {}", name, name_of(indices.dtype())),
        Error::Kind::index);
  }
  const auto complaint = [=](int64_t index) {
    return fmt::format("{}: {} is out of range for axis {} of the shape {}", name, index, axis,
                       to_string(shape));
  };
  const int64_t extent = shape[axis];
  if (extent == 0 && indices.size() > 0) {
    throw Error(fmt::format("{}: axis {} of the shape {} is empty, so no index is in range", name, axis,
                            to_string(shape)),
                Error::Kind::index);
  }
  const Array valid =
      astype(wrap(within(unwrap(indices), -extent, extent - 1, complaint, Error::Kind::index)), int64);
  return where(valid < 0, valid + extent, valid);
}

}  // namespace shunt
