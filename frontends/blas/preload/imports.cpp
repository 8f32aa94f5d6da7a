#include "frontends/blas/preload/imports.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace shunt::blas {
namespace {

uintptr_t page_of(uintptr_t address) { return address - (address % getpagesize()); }

/// Whether the loader has made this page read-only after relocating it.
bool is_sealed(uintptr_t page) {
  const auto visit = [](dl_phdr_info* module, size_t /*size*/, void* wanted) -> int {
    const uintptr_t address = *static_cast<uintptr_t*>(wanted);
    return std::ranges::any_of(std::span(module->dlpi_phdr, module->dlpi_phnum),
                               [&](const ElfW(Phdr) & segment) {
                                 const uintptr_t begin = module->dlpi_addr + segment.p_vaddr;
                                 return segment.p_type == PT_GNU_RELRO && address >= page_of(begin) &&
                                        address < page_of(begin + segment.p_memsz);
                               });
  };
  return dl_iterate_phdr(visit, &page) != 0;
}

}  // namespace

const link_map* link_map_of(const void* address) {
  Dl_info unused;
  link_map* module = nullptr;
  return dladdr1(address, &unused, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0 ? module
                                                                                            : nullptr;
}

Imports::Imports(const link_map& module) {
  const ElfW(Rela)* first = nullptr;
  const ElfW(Rela)* first_call = nullptr;
  size_t count = 0;
  size_t relative_count = 0;
  size_t call_count = 0;
  for (const ElfW(Dyn)* entry = module.l_ld; entry->d_tag != DT_NULL; ++entry) {
    // The loader has added the base, unless the table is read-only.
    const uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < module.l_addr ? module.l_addr : 0);
    if (entry->d_tag == DT_RELA) first = pointer_to<const ElfW(Rela)>(address);
    if (entry->d_tag == DT_JMPREL) first_call = pointer_to<const ElfW(Rela)>(address);
    if (entry->d_tag == DT_SYMTAB) symbols = pointer_to<const ElfW(Sym)>(address);
    if (entry->d_tag == DT_STRTAB) names = pointer_to<const char>(address);
    if (entry->d_tag == DT_GNU_HASH) hash_table = pointer_to<const uint32_t>(address);
    if (entry->d_tag == DT_RELASZ) count = entry->d_un.d_val / sizeof(ElfW(Rela));
    if (entry->d_tag == DT_PLTRELSZ) call_count = entry->d_un.d_val / sizeof(ElfW(Rela));
    if (entry->d_tag == DT_RELACOUNT) relative_count = entry->d_un.d_val;
  }
  // The relative ones come first, and are nearly all of a large library's.
  if (relative_count < count) of_data = std::span(first, count).subspan(relative_count);
  of_calls = {first_call, call_count};
}

// The table has four words, a Bloom filter, the first symbol of each bucket, and each symbol's hash, whose
// lowest bit marks the end of a bucket.
bool Imports::may_define(std::string_view name) const {
  if (hash_table == nullptr) return true;
  const uint32_t bucket_count = hash_table[0];
  const uint32_t first_hashed = hash_table[1];
  const uint32_t* buckets = hash_table + 4 + (hash_table[2] * sizeof(ElfW(Addr)) / sizeof(uint32_t));
  const uint32_t* hashes = buckets + bucket_count;
  uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = (hash * 33) + letter;
  uint32_t index = bucket_count == 0 ? 0 : buckets[hash % bucket_count];
  if (index == 0) return false;
  while (name != names + symbols[index].st_name) {
    if ((hashes[index++ - first_hashed] & 1) != 0) return false;
  }
  return true;
}

void write_slot(void** slot, void* value) {
  const uintptr_t page = page_of(reinterpret_cast<uintptr_t>(slot));
  if (mprotect(pointer_to<void>(page), 1, PROT_READ | PROT_WRITE) != 0) return;
  *slot = value;
  if (is_sealed(page)) mprotect(pointer_to<void>(page), 1, PROT_READ);
}

}  // namespace shunt::blas
