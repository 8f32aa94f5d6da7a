#pragma once

#include <climits>
#include <cstdint>

/// The program and its libraries, and which of them has a routine.
namespace shunt::blas {

struct Module {
  int index = -1;       ///< in the order of loading; -1 for none
  uintptr_t begin = 0;  ///< the segment that holds the address asked for
  uintptr_t end = 0;
  char path[PATH_MAX] = "";
};

/// The module with this address in it, or else the one with this index.
Module find_module(uintptr_t address, int index = -1);
Module module_of(const void* address);
bool is_in_the_preload(const void* address);
/// The preload's routine by this name, or null.
void* exported_entry(const char* name);
void keep_loaded(const Module& module);
uint64_t unloads_so_far();

/// For a thread that is about to run a library's constructors or destructors.
void note_loading();
/// Whether this thread is in one of those. It then holds a lock of the loader's, which any thread that
/// it waited for might need.
bool is_inside_the_loader();

/// A quick test that passes every name of the preload's, and few others.
bool mentions_a_routine(const char* name);

using Dlsym = void* (*)(void* handle, const char* name);
/// The C library's own, which sees none of the preload's routines.
Dlsym plain_dlsym();

/// Looks in the module and what it depends on.
void* find_from(const Module& module, const char* name);
/// What the loader would have bound the caller to, without shunt.
void* find_in_scope_of(const Module& caller, const char* name);
void* find_in_any_module(const char* name);

}  // namespace shunt::blas
