#pragma once

#include <sys/stat.h>

#include <memory>
#include <string>
#include <system_error>

namespace shunt {

/// The first `bytes` of the file, read as they are touched, and not to be written. Throws an Error with the
/// cause.
std::shared_ptr<void> map_file(const std::string& path, size_t bytes);

/// Reads each such mapping of this file into memory, at the same address, so that the file may be
/// overwritten.
std::error_code detach_mappings_of(const struct stat& file);

}  // namespace shunt
