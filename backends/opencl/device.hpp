#pragma once

#include "backends/opencl/api.hpp"

namespace shunt::opencl {

std::unique_ptr<plugin::Device> open_device(const shunt_host& host, cl_device_id id);

}  // namespace shunt::opencl
