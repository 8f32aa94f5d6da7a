#pragma once

#include "plugins/plugin.hpp"

/// The CPU backend, which is linked in.
extern "C" const shunt_plugin* shunt_cpu_entry(const shunt_host* host);

namespace shunt {

/// The CPU backend, which also runs the operations that `serve_on_host` has been given.
Plugin cpu_plugin(const shunt_host& host);

/// For the rest of the process. Any thread may call it.
void serve_on_host(const shunt_operation& operation);

}  // namespace shunt
