#include "backends/cpu/large_stack.hpp"

#include <pthread.h>

#include <future>
#include <shunt/plugin.hpp>

#include "backends/cpu/host.hpp"

namespace shunt::cpu {
namespace {

struct StackBounds {
  // For the main thread this reads a file, so it is asked once.
  StackBounds() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
  }

  void* lowest = nullptr;
  size_t bytes = 0;
};

/// 0 on the stack of a coroutine or a signal handler, whose size is unknown.
size_t stack_left() {
  thread_local const StackBounds stack;
  const uintptr_t left =
      reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - reinterpret_cast<uintptr_t>(stack.lowest);
  return left < stack.bytes ? left : 0;
}

}  // namespace

void run_with_stack(size_t bytes, const std::function<void()>& run) {
  if (stack_left() >= bytes) return run();
  std::packaged_task<void()> task(run);
  const auto start = [](void* given) -> void* {
    (*static_cast<std::packaged_task<void()>*>(given))();
    return nullptr;
  };
  std::future<void> outcome = task.get_future();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 * bytes);  // thread-local variables come out of it too
  pthread_t thread{};
  int failure = 0;
  make_threads([&] { failure = pthread_create(&thread, &attributes, start, &task); });
  pthread_attr_destroy(&attributes);
  if (failure != 0) {
    throw plugin::Failure(SHUNT_OUT_OF_MEMORY,
                          "this thread's stack is too small for OpenBLAS, and no other "
                          "thread could be made. Raise `ulimit -s` or `ulimit -u`.");
  }
  // The thread uses this frame, which must not be unwound under it.
  int cancellation = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  pthread_join(thread, nullptr);
  pthread_setcancelstate(cancellation, nullptr);
  outcome.get();
}

}  // namespace shunt::cpu
