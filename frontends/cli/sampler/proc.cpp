#include "frontends/cli/sampler/proc.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <memory>
#include <sstream>
#include <utility>

#include "runtime/os/descriptor.hpp"

namespace shunt::cli {
namespace {

// A stream would throw if the process ended between the opening and the reading.
std::string contents_of(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t bytes = 0; file && (bytes = read(file.get(), block.data(), block.size())) > 0;)
    text.append(block.data(), static_cast<size_t>(bytes));
  return text;
}

std::vector<pid_t> numbers_in(const std::string& folder) {
  std::vector<pid_t> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const long number = std::strtol(entry->d_name, nullptr, 10); number > 0)
      numbers.push_back(static_cast<pid_t>(number));
  }
  return numbers;
}

std::string target_of(const std::string& link) {
  std::error_code gone;
  return std::filesystem::read_symlink(link, gone);
}

}  // namespace

bool proc_is_ours() { return target_of("/proc/self") == std::to_string(getpid()); }

std::optional<TaskStatus> status_of(pid_t process, pid_t thread) {
  const std::string text = contents_of(fmt::format("/proc/{}/task/{}/stat", process, thread));
  // The second field is a name, which may have spaces and brackets. These are numbered as in proc(5).
  std::array<const char*, 29> fields{};
  size_t at = text.rfind(')');
  for (size_t number = 3; number < fields.size(); ++number) {
    at = text.find(' ', at);
    if (at == std::string::npos) return std::nullopt;
    fields[number] = text.c_str() + ++at;
  }
  const auto field = [&](size_t number) { return std::strtoull(fields[number], nullptr, 10); };
  return TaskStatus{*fields[3] == 'R', static_cast<pid_t>(field(4)), static_cast<int>(field(20)), field(28)};
}

std::vector<pid_t> threads_of(pid_t process) { return numbers_in(fmt::format("/proc/{}/task", process)); }

uint64_t switches_of(pid_t thread) {
  const std::string text = contents_of(fmt::format("/proc/{0}/task/{0}/status", thread));
  // One line is for the voluntary ones, and one for the others.
  constexpr std::string_view label = "_ctxt_switches:";
  uint64_t switches = 0;
  for (size_t at = text.find(label); at != std::string::npos; at = text.find(label, at + 1))
    switches += std::strtoull(text.c_str() + at + label.size(), nullptr, 10);
  return switches;
}

std::string executable_of(pid_t process) { return target_of(fmt::format("/proc/{}/exe", process)); }

std::vector<Mapping> code_of(pid_t process) {
  std::vector<Mapping> mappings;
  std::istringstream lines(contents_of(fmt::format("/proc/{}/maps", process)));
  for (std::string line; std::getline(lines, line);) {
    // begin-end r-xp offset device inode path
    const size_t rights = line.find(' ') + 1;
    if (line.size() < rights + 5 || line[rights + 2] != 'x') continue;
    const auto number_at = [&](size_t at) { return std::strtoull(line.c_str() + at, nullptr, 16); };
    mappings.push_back({number_at(0), number_at(line.find('-') + 1), number_at(rights + 5),
                        line.substr(std::min(line.find_first_of("/["), line.size()))});
  }
  return mappings;
}

std::vector<pid_t> NewProcesses::take() {
  // Its last field is the newest process's number.
  const std::string load = contents_of("/proc/loadavg");
  const std::string latest = load.substr(load.rfind(' ') + 1);
  // Some sandboxes always give 0.
  if (std::exchange(latest_, latest) == latest && latest.size() > 2) return {};
  const std::vector<pid_t> listed = numbers_in("/proc");
  std::set<pid_t> all(listed.begin(), listed.end());
  std::vector<pid_t> added;
  std::ranges::set_difference(all, known_, std::back_inserter(added));
  known_ = std::move(all);
  return added;
}

}  // namespace shunt::cli
