#pragma once

#include <cmath>
#include <cstdint>

namespace shunt {

using Seconds = double;

inline Seconds seconds_of(uint64_t nanoseconds) { return static_cast<Seconds>(nanoseconds) * 1e-9; }
inline uint64_t nanoseconds_of(Seconds seconds) { return static_cast<uint64_t>(std::llround(seconds * 1e9)); }

}  // namespace shunt
