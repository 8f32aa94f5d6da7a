#include "core/settings/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <shunt/error.hpp>
#include <sstream>

#include "core/settings/layers.hpp"

namespace shunt {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

[[noreturn]] void refuse(const std::string& setting, const std::string& text, std::string_view expected) {
  throw Error(fmt::format("{}=\"{}\": expected {}", setting, text, expected));
}

/// Without spaces and in lower case, whatever the program's locale is.
std::string normalised(const std::string& text) {
  std::string result;
  for (const char c : text) {
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') continue;
    result += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return result;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

std::string default_cache_dir() {
  if (const std::string xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/')) return xdg + "/shunt";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/shunt";
}

std::optional<double> bytes_in_unit(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  unit.remove_prefix(1);
  if (power == std::string_view::npos || !(unit.empty() || unit == "b" || unit == "ib")) return std::nullopt;
  return std::pow(1024.0, static_cast<double>(power + 1));
}

/// A finite number that is not negative, and what follows it.
struct Quantity {
  double number;
  std::string unit;

  [[nodiscard]] std::optional<size_t> as_bytes() const {
    const std::optional<double> scale = bytes_in_unit(unit);
    if (!scale || number * *scale >= 0x1p62) return std::nullopt;
    return static_cast<size_t>(number * *scale);
  }
};

std::optional<Quantity> parse_quantity(const std::string& text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, failure] = std::from_chars(text.data(), end, number);
  if (failure != std::errc{} || !std::isfinite(number) || number < 0) return std::nullopt;
  return Quantity{number, {rest, end}};
}

MemoryLimit parse_memory_limit(const std::string& given) {
  const std::string text = normalised(given);
  if (text.empty()) return {};
  if (const std::optional<Quantity> quantity = parse_quantity(text); quantity && quantity->number > 0) {
    const auto& [number, unit] = *quantity;
    if (unit == "%" && number <= 100) return {.fraction = number / 100};
    if (unit.empty() && number <= 1) return {.fraction = number};
    // A bare 80 is more likely a percentage without its sign than a limit of 80 bytes.
    const bool ambiguous = unit.empty() && number < 1024 * 1024;
    if (const std::optional<size_t> bytes = quantity->as_bytes(); bytes && !ambiguous)
      return {.bytes = bytes};
  }
  refuse("SHUNT_MEMORY_LIMIT", given, "a fraction (0.8), a percentage (80%) or a size (8G)");
}

size_t parse_cache_limit(const std::string& given) {
  const std::string text = normalised(given);
  if (text.empty()) return Options{}.cache_limit_bytes;
  if (const std::optional<Quantity> quantity = parse_quantity(text)) {
    const bool ambiguous = quantity->unit.empty() && quantity->number > 0 && quantity->number < 1024 * 1024;
    if (const std::optional<size_t> bytes = quantity->as_bytes(); bytes && !ambiguous) return *bytes;
  }
  refuse("SHUNT_CACHE_LIMIT", given, "a size, such as 512M or 2G, or 0 to keep no kernels");
}

Seconds parse_timeout(const std::string& given) {
  const std::string text = normalised(given);
  if (text.empty()) return Options{}.timeout;
  if (text == "off" || text == "none" || text == "never" || text == "inf") return INFINITY;
  const std::optional<Quantity> quantity = parse_quantity(text);
  constexpr std::pair<std::string_view, Seconds> units[]{{"", 1},   {"s", 1},    {"ms", 1e-3},
                                                         {"m", 60}, {"min", 60}, {"h", 3600}};
  for (const auto& [unit, seconds] : units) {
    // As with timeout(1), 0 is no limit.
    if (quantity && quantity->unit == unit)
      return quantity->number > 0 ? quantity->number * seconds : INFINITY;
  }
  refuse("SHUNT_TIMEOUT", given, "seconds, such as 30 or 0.5, or off");
}

std::string trimmed(const std::string& text) {
  constexpr const char* blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

// A value is often a path, so it keeps its case and the spaces inside it.
std::vector<PluginOption> parse_plugin_options(const std::string& given) {
  std::vector<PluginOption> options;
  for (const std::string& part : split(given, ';')) {
    if (trimmed(part).empty()) continue;
    const size_t equals = part.find('=');
    const std::string key = normalised(part.substr(0, equals));
    const size_t dot = key.find('.');
    if (equals == std::string::npos || dot == std::string::npos || dot == 0 || dot + 1 == key.size())
      refuse("SHUNT_PLUGIN_OPTIONS", given, "plugin.option=value, with semicolons between several");
    const std::string value = trimmed(part.substr(equals + 1));
    options.push_back(
        {key.substr(0, dot), key.substr(dot + 1), value.starts_with("~/") ? absolute_path(value) : value});
  }
  return options;
}

// A forked worker reads the environment anew, and may by then be in another folder.
std::string from_the_first_folder(const std::string& path) {
  std::error_code unknown;
  static const auto& first = *new std::filesystem::path(std::filesystem::current_path(unknown));
  return path.empty() || path.starts_with('~') ? path : (first / path).string();
}

LogLevel parse_log_level(const std::string& given) {
  const std::string text = normalised(given);
  if (text.empty() || text == "warn") return LogLevel::warning;
  constexpr std::array names{"off", "error", "warning", "info", "debug"};
  const auto* found = std::ranges::find(names, text);
  if (found == names.end()) refuse("SHUNT_LOG", given, "off, error, warning, info or debug");
  return static_cast<LogLevel>(found - names.begin());
}

shunt_precision parse_precision(const std::string& given) {
  const std::string text = normalised(given);
  if (text.empty() || text == "exact") return SHUNT_PRECISION_EXACT;
  if (text == "tf32") return SHUNT_PRECISION_TF32;
  if (text == "bf16" || text == "bfloat16") return SHUNT_PRECISION_BF16;
  if (text == "fp16" || text == "float16") return SHUNT_PRECISION_FP16;
  refuse("SHUNT_PRECISION", given, "exact, tf32, bf16 or fp16");
}

bool parse_switch(const std::string& setting, const std::string& given) {
  const std::string text = normalised(given);
  if (text == "1" || text == "true" || text == "yes" || text == "on") return true;
  if (text.empty() || text == "0" || text == "false" || text == "no" || text == "off") return false;
  refuse(setting, given, "1 or 0");
}

LocalRank parse_local_rank(const std::string& given) {
  const std::string text = normalised(given);
  if (text.empty()) return local_rank_from_launcher();
  if (text == "off" || text == "none") return {};
  LocalRank rank{-1, 0, "SHUNT_LOCAL_RANK"};
  const char* end = text.data() + text.size();
  const char* rest = std::from_chars(text.data(), end, rank.index).ptr;
  if (rest != end && *rest == '/') rest = std::from_chars(rest + 1, end, rank.count).ptr;
  if (rest != end || rank.index < 0 || rank.index >= rank.count) {
    refuse("SHUNT_LOCAL_RANK", given,
           "a rank from 0 and the number of ranks on this host, such as 2/4, or off");
  }
  return rank;
}

std::optional<DevicePattern> parse_pattern(const std::string& text) {
  const size_t colon = text.find(':');
  DevicePattern pattern{.plugin = text.substr(0, colon)};
  if (pattern.plugin.empty()) return std::nullopt;
  if (colon == std::string::npos) return pattern;
  int index = 0;
  const char* end = text.data() + text.size();
  const auto [rest, failure] = std::from_chars(text.data() + colon + 1, end, index);
  if (failure != std::errc{} || rest != end || index < 0) return std::nullopt;
  pattern.index = index;
  return pattern;
}

}  // namespace

// The program may change its working directory later, and a shell leaves `~` alone inside quotes.
std::string absolute_path(std::string path) {
  if (path.empty()) return path;
  if (path == "~" || path.starts_with("~/")) path = environment("HOME") + path.substr(1);
  std::error_code failure;
  const std::filesystem::path result = std::filesystem::absolute(path, failure);
  return failure ? path : result.string();
}

bool DeviceList::names(const std::string& plugin) const {
  return std::ranges::find(patterns, plugin, &DevicePattern::plugin) != patterns.end();
}

bool DeviceList::names(const std::string& plugin, int index) const {
  return std::ranges::any_of(patterns, [&](const DevicePattern& pattern) {
    return pattern.plugin == plugin && pattern.index.value_or(index) == index;
  });
}

size_t MemoryLimit::of(size_t device_bytes) const {
  return std::min(device_bytes,
                  bytes.value_or(static_cast<size_t>(fraction * static_cast<double>(device_bytes))));
}

DeviceList parse_device_list(const std::string& setting, const std::string& text) {
  DeviceList list{.source = fmt::format("{}=\"{}\"", setting, text)};
  for (const std::string& part : split(normalised(text), ',')) {
    const std::optional<DevicePattern> pattern = parse_pattern(part);
    if (!pattern)
      refuse(setting, text, "devices with commas between them, such as cpu, cuda or cuda:1,opencl:0");
    list.patterns.push_back(*pattern);
  }
  return list;
}

Settings settings_from_environment() {
  std::string plugin_path;
  for (const std::string& folder : split(environment("SHUNT_PLUGIN_PATH"), ':'))
    plugin_path += (plugin_path.empty() ? "" : ":") + from_the_first_folder(folder);
  return {.devices = environment("SHUNT_DEVICES"),
          .force = environment("SHUNT_FORCE"),
          .memory_limit = environment("SHUNT_MEMORY_LIMIT"),
          .plugin_path = plugin_path,
          .cache_dir = from_the_first_folder(environment("SHUNT_CACHE_DIR")),
          .report = environment("SHUNT_REPORT"),
          .log = environment("SHUNT_LOG"),
          .precision = environment("SHUNT_PRECISION"),
          .reproducible = environment("SHUNT_REPRODUCIBLE"),
          .trace = environment("SHUNT_TRACE"),
          .timeout = environment("SHUNT_TIMEOUT"),
          .cache_limit = environment("SHUNT_CACHE_LIMIT"),
          .plugin_options = environment("SHUNT_PLUGIN_OPTIONS"),
          .local_rank = environment("SHUNT_LOCAL_RANK"),
          .isolate = environment("SHUNT_ISOLATE"),
          .disable = environment("SHUNT_DISABLE")};
}

Options parse_settings(const Settings& settings) {
  Options options{
      .devices = parse_device_list("SHUNT_DEVICES", settings.devices),
      .force = parse_device_list("SHUNT_FORCE", settings.force),
      .memory_limit = parse_memory_limit(settings.memory_limit),
      .cache_dir = settings.cache_dir.empty() ? default_cache_dir() : absolute_path(settings.cache_dir),
      .report = absolute_path(settings.report),
      .log = parse_log_level(settings.log),
      .precision = parse_precision(settings.precision),
      .reproducible = parse_switch("SHUNT_REPRODUCIBLE", settings.reproducible),
      .trace = absolute_path(settings.trace),
      .timeout = parse_timeout(settings.timeout),
      .cache_limit_bytes = parse_cache_limit(settings.cache_limit),
      .plugin_options = parse_plugin_options(settings.plugin_options),
      .local_rank = parse_local_rank(settings.local_rank)};
  if (!normalised(settings.isolate).empty())
    options.isolates = parse_switch("SHUNT_ISOLATE", settings.isolate);
  if (!layers_in(settings.disable.c_str())) {
    refuse("SHUNT_DISABLE", settings.disable,
           "some of blas, python, memory, ufuncs, functions, random and statements");
  }
  if (!options.trace.empty() && options.trace == options.report)
    refuse("SHUNT_TRACE", settings.trace, "another file than SHUNT_REPORT");
  for (const std::string& folder : split(settings.plugin_path, ':')) {
    options.plugin_folders.push_back(absolute_path(folder));
  }
  return options;
}

}  // namespace shunt
