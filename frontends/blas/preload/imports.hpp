// The slots in which a loaded module keeps the addresses of other modules' symbols.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace shunt::blas {

template <class T>
T* pointer_to(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF has addresses as numbers
}

/// Of the module that holds the address, or null.
const link_map* link_map_of(const void* address);

struct Imports {
  explicit Imports(const link_map& module);

  std::span<const ElfW(Rela)> of_data;
  std::span<const ElfW(Rela)> of_calls;
  const ElfW(Sym) * symbols = nullptr;
  const char* names = nullptr;
};

/// Also if the loader has made it read-only.
void write_slot(void** slot, void* value);

}  // namespace shunt::blas
