#pragma once

namespace shunt {

using Seconds = double;

}  // namespace shunt
