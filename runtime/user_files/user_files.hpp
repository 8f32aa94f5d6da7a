#pragma once

#include <string>
#include <string_view>
#include <system_error>

namespace shunt {

/// Gives the file these contents, or fails and leaves it as it was. It keeps its symbolic links, owner,
/// permissions and attributes, and arrays that are mapped from it keep their values. Where that allows, it is
/// replaced in one step. A pipe or a device is just written to.
std::error_code write_user_file(const std::string& path, std::initializer_list<std::string_view> contents);

}  // namespace shunt
