// The process in which one plugin runs for a program. See plugins/process/.
//
// usage: shunt-device PLUGIN CACHE_DIR CACHE_LIMIT_BYTES
#include <cstdio>

#include "plugins/process/attach.hpp"
#include "plugins/process/server.hpp"
#include "runtime/profile/host_services.hpp"

int main(int count, char** arguments) try {
  shunt::Channel& channel = shunt::attach_to_program();
  const std::vector<std::string> words(arguments, arguments + count);
  shunt::use_kernel_cache({words.at(2), std::stoull(words.at(3))});
  shunt::serve_plugin(channel, words.at(1), shunt::host_services());
} catch (const std::exception& failure) {
  std::fprintf(stderr, "shunt-device: %s\n", failure.what());
  return 2;
}
