#pragma once

#include "core/settings/launcher.hpp"

namespace shunt {

/// Binds all the process's threads to its share of the cores that its launcher has. A binding or a number of
/// threads that the user chose is left alone. Doing it again changes nothing.
void keep_to_share_of_cores(const LocalRank& rank);

}  // namespace shunt
