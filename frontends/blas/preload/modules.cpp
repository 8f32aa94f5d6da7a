#include "frontends/blas/preload/modules.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "frontends/blas/routines.hpp"

namespace shunt::blas {
namespace {

int modules_at_start = INT_MAX;
thread_local bool may_be_loading = false;

[[gnu::constructor]] void count_modules() {
  const auto count = [](dl_phdr_info* /*info*/, size_t /*size*/, void* total) {
    ++*static_cast<int*>(total);
    return 0;
  };
  int total = 0;
  dl_iterate_phdr(count, &total);
  modules_at_start = total;
}

}  // namespace

Module find_module(uintptr_t address, int index) {
  struct Search {
    uintptr_t address;
    int index;
    int seen;
    Module found;
  } search{address, index, 0, {}};
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* context) {
    Search& s = *static_cast<Search*>(context);
    for (int i = 0; i < info->dlpi_phnum; ++i) {
      const uintptr_t begin = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
      const uintptr_t end = begin + info->dlpi_phdr[i].p_memsz;
      if (s.seen != s.index &&
          (info->dlpi_phdr[i].p_type != PT_LOAD || s.address < begin || s.address >= end))
        continue;
      s.found = {s.seen, begin, end};
      std::snprintf(s.found.path, sizeof s.found.path, "%s", info->dlpi_name);
      return 1;
    }
    ++s.seen;
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

Module module_of(const void* address) { return find_module(reinterpret_cast<uintptr_t>(address)); }

bool is_in_the_preload(const void* address) {
  return module_of(address).index == module_of(&modules_at_start).index;
}

// A library with no versions at all answers to any.
void* exported_entry(const char* name) {
  void* first = dlvsym(RTLD_DEFAULT, name, "SHUNT");
  return first != nullptr && is_in_the_preload(first) ? first : nullptr;
}

void keep_loaded(const Module& module) {
  if (module.path[0] != '\0') dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
}

uint64_t unloads_so_far() {
  const auto read = [](dl_phdr_info* info, size_t /*size*/, void* count) {
    *static_cast<uint64_t*>(count) = info->dlpi_subs;
    return 1;
  };
  uint64_t count = 0;
  dl_iterate_phdr(read, &count);
  return count;
}

void note_loading() { may_be_loading = true; }

bool is_inside_the_loader() {
  if (!may_be_loading) return false;
  const Module loader = find_module(_r_debug.r_brk);
  constexpr int most_frames = 256;
  void* frames[most_frames];
  return may_be_loading =
             std::any_of(frames, frames + backtrace(frames, most_frames), [&](const void* frame) {
               return reinterpret_cast<uintptr_t>(frame) - loader.begin < loader.end - loader.begin;
             });
}

bool mentions_a_routine(const char* name) {
  return std::ranges::any_of(routines,
                             [&](const Routine& each) { return std::strstr(name, each.name) != nullptr; });
}

// This may run before any constructor, from another preload's malloc.
Dlsym plain_dlsym() {
  static constinit std::atomic<void*> found = nullptr;
  // Since glibc 2.34, and before that on x86-64 and on Arm.
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", version);
  }
  return reinterpret_cast<Dlsym>(found.load());
}

void* find_from(const Module& module, const char* name) {
  void* handle = module.path[0] == '\0' ? nullptr : dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* function = plain_dlsym()(handle, name);
  dlclose(handle);
  return function;
}

// The loader looks in the global scope and then in the caller's own. Under Python only the second has a BLAS.
void* find_in_scope_of(const Module& caller, const char* name) {
  void* global = plain_dlsym()(RTLD_NEXT, name);
  void* local = find_from(caller, name);
  if (global == nullptr || local == nullptr) return global != nullptr ? global : local;
  const int index = module_of(global).index;
  const bool came_after_the_caller_was_bound = index >= modules_at_start && index > caller.index;
  return came_after_the_caller_was_bound ? local : global;
}

void* find_in_any_module(const char* name) {
  for (Module module = find_module(0, 0); module.index >= 0; module = find_module(0, module.index + 1)) {
    if (void* function = find_from(module, name)) return function;
  }
  return nullptr;
}

}  // namespace shunt::blas
