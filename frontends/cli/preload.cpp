#include "frontends/cli/preload.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <shunt/error.hpp>

#include "runtime/os/process.hpp"

namespace shunt::cli {
namespace {

namespace fs = std::filesystem;

enum class End { front, back };

void add_to_list(const char* variable, const std::string& entry, End end) {
  const char* before = std::getenv(variable);
  const std::string rest = before == nullptr ? "" : before;
  const std::string joined = end == End::front ? entry + ":" + rest : rest + ":" + entry;
  setenv(variable, rest.empty() ? entry.c_str() : joined.c_str(), 1);
}

}  // namespace

void add_preload() {
  const std::string folder = process::library_folder();
  const std::string path = folder + "/" SHUNT_PRELOAD_LIBRARY;
  if (!fs::exists(path)) throw Error(fmt::format("{} is missing. Install shunt again", path));
  if (folder.find_first_of(":;") != std::string::npos) {
    throw Error(fmt::format(
        "the loader cannot take a folder with ':' or ';' in its name. Move shunt out of {}", folder));
  }
  // LD_PRELOAD is split at spaces too, but LD_LIBRARY_PATH is not.
  const bool has_space = folder.find(' ') != std::string::npos;
  if (has_space) add_to_list("LD_LIBRARY_PATH", folder, End::back);
  add_to_list("LD_PRELOAD", has_space ? SHUNT_PRELOAD_LIBRARY : path, End::front);
  // A program built with AddressSanitizer refuses to start behind any preload. This one intercepts nothing of
  // its.
  add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", End::front);
}

Mailbox::Mailbox() {
  // A container often has 64 MiB of shared memory, and the program may need it all.
  std::error_code unknown;
  const bool has_ample_memory = fs::space("/dev/shm", unknown).available >= uintmax_t{1} << 30;
  const std::array<const char*, 4> places{has_ample_memory ? "/dev/shm" : nullptr, std::getenv("TMPDIR"),
                                          "/tmp", "/dev/shm"};
  for (const char* place : places) {
    if (place == nullptr || place[0] != '/') continue;
    path_ = std::string(place) + "/shunt-XXXXXX";
    if (mkdtemp(path_.data()) != nullptr) return;
  }
  throw Error("watching a program needs a temporary folder, and none can be written. Set TMPDIR");
}

Mailbox::~Mailbox() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Mailbox::add_folder(const char* variable) const {
  std::string path = path_ + "/" + variable;
  fs::create_directory(path);
  setenv(variable, path.c_str(), 1);
  return path;
}

std::string Mailbox::add_file(const char* variable, const std::string& contents) const {
  std::string path = path_ + "/" + variable;
  if (!(std::ofstream(path) << contents << std::flush))
    throw Error(fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
  setenv(variable, path.c_str(), 1);
  return path;
}

}  // namespace shunt::cli
