// Which of a tape's statements the host runs together, tile by tile. It touches no array.
#pragma once

#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

struct Schedule {
  /// Either elementwise statements of one shape, in which no element depends on another's, or one statement.
  using Group = std::vector<size_t>;

  /// What the groups do with an allocation.
  struct Use {
    size_t first_group = SIZE_MAX;
    size_t last_group = 0;
    size_t last_statement = 0;  ///< in its last group
    /// It is made and read within one group, so it never exists but a tile at a time.
    bool stays_in_tiles = false;
  };

  explicit Schedule(const Tape& tape);

  std::vector<Group> groups;
  std::vector<Use> uses;
};

/// From the start of its allocation.
std::pair<int64_t, int64_t> bytes_reached_by(const Operand& view);
/// False only if they certainly do not.
bool may_share_memory(const Operand& one, const Operand& other);

}  // namespace shunt::numpy
