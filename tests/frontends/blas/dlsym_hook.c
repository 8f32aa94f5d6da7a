/* A preload that stands in front of dlsym, as tools that meter a GPU do. */
#include <dlfcn.h>
#include <string.h>

static int other_getpid(void) { return -42; }

__attribute__((visibility("default"))) void* dlsym(void* handle, const char* name) {
  if (strcmp(name, "getpid") == 0) return (void*)other_getpid;
  return ((void* (*)(void*, const char*))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"))(handle, name);
}
