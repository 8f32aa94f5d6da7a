#pragma once

#include <shunt/kernel.h>

namespace shunt {

enum class TypeRule {
  structural,  ///< the step names its own type
  numeric,     ///< any type but bool; the result has the same one
  floating,    ///< other types are converted to float64 first
  comparison,  ///< any type; the result is bool
};

struct OpcodeInfo {
  const char* name;
  TypeRule rule;
  double flops;  ///< the cost of one element, counted in additions
};

const OpcodeInfo& info_of(shunt_opcode opcode);

}  // namespace shunt
