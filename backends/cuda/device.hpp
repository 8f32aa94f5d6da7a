#pragma once

#include <shunt/plugin.hpp>

namespace shunt::cuda {

std::unique_ptr<plugin::Device> open_device(const shunt_host& host, int index);

}  // namespace shunt::cuda
