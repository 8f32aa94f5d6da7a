// The slots in which a loaded module keeps the addresses of other modules' symbols.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace shunt::blas {

template <class T>
T* pointer_to(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF has addresses as numbers
}

/// Of the module that holds the address, or null.
const link_map* link_map_of(const void* address);

struct Imports {
  explicit Imports(const link_map& module);

  /// Whether the module itself defines the symbol; true if it has no GNU hash table to tell by. Unlike
  /// `dlsym`, this needs no handle and costs next to nothing.
  [[nodiscard]] bool may_define(std::string_view name) const;

  std::span<const ElfW(Rela)> of_data;
  std::span<const ElfW(Rela)> of_calls;
  const ElfW(Sym) * symbols = nullptr;
  const char* names = nullptr;
  const uint32_t* hash_table = nullptr;
};

/// Also if the loader has made it read-only.
void write_slot(void** slot, void* value);

}  // namespace shunt::blas
