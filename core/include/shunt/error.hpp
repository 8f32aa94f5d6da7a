#pragma once

#include <shunt/export.hpp>
#include <stdexcept>
#include <string>

namespace shunt {

/// Every error that shunt throws. The message names the operation or setting and the values at fault.
class SHUNT_API Error : public std::runtime_error {
 public:
  /// What was wrong. Python raises an exception of its own for each.
  enum class Kind { value, type, index, overflow, matrix, file };

  explicit Error(const std::string& message, Kind kind = Kind::value)
      : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace shunt
