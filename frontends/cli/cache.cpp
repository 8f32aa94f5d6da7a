#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "frontends/cli/commands.hpp"
#include "runtime/profile/kernel_cache.hpp"

namespace shunt::cli {
namespace {

std::string in_words(const KernelCache::Contents& contents) {
  return fmt::format("{} compiled kernel{}, {}", contents.kernels, contents.kernels == 1 ? "" : "s",
                     format_bytes(contents.bytes));
}

}  // namespace

void show_cache(bool clears, bool json) {
  // The runtime is not set up, so that no plugin or device can stand in the way.
  const Options options = options_from_environment();
  const KernelCache cache(options.cache_dir);
  if (cache.folder().empty())
    throw Error("there is no cache, because neither SHUNT_CACHE_DIR nor HOME is set");
  const KernelCache::Contents removed = clears ? cache.clear() : KernelCache::Contents{};
  const KernelCache::Contents contents = cache.contents();
  const std::string why_untrusted = cache.why_untrusted();
  if (json) {
    const nlohmann::ordered_json fields{
        {"folder", cache.folder()},          {"kernels", contents.kernels},
        {"bytes", contents.bytes},           {"limit_bytes", options.cache_limit_bytes},
        {"trusted", why_untrusted.empty()},  {"why_untrusted", why_untrusted},
        {"removed_kernels", removed.kernels}};
    fmt::print("{}\n", fields.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
    return;
  }
  if (clears) fmt::print("Removed {}. The profiles stay.\n", in_words(removed));
  fmt::print("{}: {} of at most {}\n", printable(cache.folder()), in_words(contents),
             format_bytes(options.cache_limit_bytes));
  if (!why_untrusted.empty()) fmt::print("It is not used, because {}.\n", printable(why_untrusted));
}

}  // namespace shunt::cli
