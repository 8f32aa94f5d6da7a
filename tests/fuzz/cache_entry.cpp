#include "fuzz.hpp"
#include "runtime/os/files.hpp"
#include "runtime/profile/kernel_cache.hpp"

void try_input(const std::string& input) {
  constexpr shunt_cache_key key{sizeof key, "source", "options", "target", "compiler"};
  const std::string heading = "shunt kernel 1\n8\ncompiler\n6\ntarget\n7\noptions\n6\nsource\n";
  // No search would find the right digest, so the input is tried with that too.
  for (const std::string& entry : {input, input + shunt::digest_of(input)}) {
    const std::optional<std::string_view> binary = shunt::KernelCache::binary_in(entry, key);
    if (!binary) continue;
    const std::string signed_part = heading + std::string(*binary);
    require(entry == signed_part + shunt::digest_of(signed_part), "only a whole entry is accepted");
  }
  const std::string whole = heading + input + shunt::digest_of(heading + input);
  require(shunt::KernelCache::binary_in(whole, key) == input, "a whole entry gives its binary");
}
