#include "runtime/os/descriptor.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace shunt {

std::error_code last_error() { return {errno, std::generic_category()}; }

bool is_within_file_limit(size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

bool Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

bool Descriptor::close() { return ::close(std::exchange(number_, -1)) == 0; }

}  // namespace shunt
