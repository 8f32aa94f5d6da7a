// Brings an allocation back from a device, and leaves alone what no statement has written. Meanwhile that may
// have been the target of another thread, or of a message that MPI receives.
#pragma once

#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

/// For a tape that a device has run. Gives the allocations with too many views to keep track of.
std::vector<Allocation*> note_stale_views(std::span<const Statement> statements,
                                          std::span<const std::shared_ptr<Allocation>> allocations);

/// With a part, only that may be up to date afterwards. Gives the bytes that it has moved, or 0 if it has
/// failed.
size_t bring_to_the_host(Allocation& allocation, const Operand* part);

}  // namespace shunt::numpy
