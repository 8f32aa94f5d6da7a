// Ends in an awkward way, with arrays on a device: endings WAY
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <shunt/shunt.hpp>
#include <thread>

using namespace shunt;

namespace {

/// The sum of its elements is 10100.
Array on_the_device() {
  Array x = (arange(100) + 1) * 2.0;
  eval(x);
  return x;
}

void print_sum(const Array& x) {
  std::printf("%g\n", sum(x).item<double>());
  std::fflush(stdout);
}

[[noreturn]] void work_for_ever() {
  for (Array x = on_the_device();; eval(x)) x = x + 1;
}

/// It is made before the runtime, and so destroyed after the runtime's exit handlers.
struct ReadAtExit {
  ~ReadAtExit() {
    try {
      if (x) print_sum(*x);
    } catch (const std::exception& failure) {
      std::fputs(failure.what(), stdout);
    }
  }
  std::optional<Array> x;
} read_at_exit;

}  // namespace

int main(int count, char** arguments) try {
  const std::string way = count > 1 ? arguments[1] : "";
  if (way == "tune") {
    try {
      tune();
    } catch (const Error&) {
      std::puts("refused");
    }
  }
  const Array x = on_the_device();
  if (way == "static") {
    read_at_exit.x = x;
    return 0;
  }
  if (way == "fork") {
    const pid_t child = fork();
    if (child > 0) waitpid(child, nullptr, 0);
  }
  if (way == "threads") {
    for (int thread = 0; thread < 3; ++thread) std::thread(work_for_ever).detach();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  if (way == "steps") {
    Array y = x;
    for (int step = 0; step < 50; ++step) y = update(y, Slice{1}, y[Slice{0, -1}] + 1);
    print_sum(y);
  }
  if (way == "health") std::puts(check_health("mock:0").healthy ? "healthy" : "unhealthy");
  print_sum(x);
  if (way == "never") work_for_ever();
  return 0;
} catch (const std::exception& failure) {
  std::fputs(failure.what(), stderr);
  return 1;
}
