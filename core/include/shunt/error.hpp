#pragma once

#include <shunt/export.hpp>
#include <stdexcept>

namespace shunt {

/// Every error that shunt throws. The message names the operation or setting and the values at fault.
class SHUNT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace shunt
