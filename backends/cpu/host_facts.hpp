#pragma once

#include <shunt/plugin.h>

#include <string>

namespace shunt::cpu {

void describe_host(shunt_device_info& info);
std::string host_fingerprint();

}  // namespace shunt::cpu
