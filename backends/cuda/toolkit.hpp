// Finding the user's CUDA libraries. They all come from one installation and one major version.
#pragma once

#include <shunt/plugin_kit.hpp>

namespace shunt::cuda {

/// The best set that this driver and this card support serves from now on. Throws a Failure that says how to
/// get one. The driver's version is such as 12040, and the capability such as 90.
void choose_toolkit(int driver_version, int capability);

/// The name is such as "cublas". Without a choice, it comes from the best set there is.
plugin::Library open_toolkit_library(const std::string& name);

/// For the fingerprint: every library that there is to choose from.
std::string toolkit_lines();

}  // namespace shunt::cuda
