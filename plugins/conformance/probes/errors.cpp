// What a device cannot do, it refuses with the right status, and it works afterwards.
#include <fmt/core.h>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/rig.hpp"

namespace shunt::conformance {
namespace {

shunt_status status_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const DeviceError& failure) {
    if (failure.leaves_it_working()) return failure.status();
    throw DeviceError(
        failure.status(),
        fmt::format("its status gives the device up, which a refusal must not: {}", failure.what()));
  }
  return SHUNT_OK;
}

void check_that_it_works(Rig& rig, Samples& samples) {
  rig.tidy();
  Trial trial = samples.claimed();
  rig.run(trial.call);
  samples.verify(trial);
}

// No address space is so large, so nothing is taken from those who share the device.
void allocate_the_impossible(Rig& rig, Samples& samples) {
#if defined(SHUNT_SANITIZED) || defined(__SANITIZE_ADDRESS__)
  throw Skip("a sanitizer ends a program that asks for so much");
#endif
  constexpr size_t impossible_bytes = size_t{1} << 58;
  constexpr size_t most_bytes_to_fill = size_t{1} << 30;
  constexpr size_t most_buffers = 1 << 16;
  const DeviceFacts& facts = rig.facts();
  const size_t largest = facts.limits.largest_buffer_bytes;
  const bool has_limit = largest != 0 && largest < impossible_bytes;
  if (has_limit && (facts.memory_bytes > most_bytes_to_fill || facts.memory_bytes / largest > most_buffers))
    throw Skip("within its largest buffer, only filling the device would be refused");
  const shunt_status status = status_of([&] {
    const size_t bytes = has_limit ? largest : impossible_bytes;
    for (size_t held = 0; held <= facts.memory_bytes; held += bytes) rig.new_buffer(bytes);
  });
  if (status == SHUNT_OK && has_limit) throw Skip("it gives out more memory than it says it has");
  if (status != SHUNT_OUT_OF_MEMORY)
    throw Fault("`allocate` did not answer an impossible size with SHUNT_OUT_OF_MEMORY");
  check_that_it_works(rig, samples);
}

void launch_what_it_lacks(Rig& rig, Samples& samples, Call& call) {
  const Rig::Staged staged = rig.stage(call);
  const OpenDevice::Queue& queue = rig.new_queue();
  rig.upload(queue, staged);
  const shunt_status status = status_of([&] {
    rig.launch(queue, staged);
    rig.finish(queue);
  });
  if (status != SHUNT_BAD_KERNEL) {
    throw Fault(fmt::format("`launch` did not answer {}, which it does not support, with SHUNT_BAD_KERNEL",
                            call.operation));
  }
  check_that_it_works(rig, samples);
}

void launch_an_unsupported_kernel(Rig& rig, Samples& samples) {
  Trial trial = samples.unclaimed();
  launch_what_it_lacks(rig, samples, trial.call);
}

// As a later shunt may bring one. Its operands would suit most routines.
void launch_an_unknown_kernel(Rig& rig, Samples& samples) {
  Call call("no_such_operation", {.limits = rig.facts().limits});
  for (const Role role : {Role::input, Role::input, Role::output, Role::output})
    call.add(role, float32, {1, 1}, Order::columns).fill(call.dice);
  call.modes = "NNNN";
  call.scalars.resize(4);
  if (rig.claims(call)) throw Fault("`supports` claims an operation that does not exist");
  launch_what_it_lacks(rig, samples, call);
}

// A plugin with one device has no need to look at the index, but it must survive it.
void ask_for_an_absent_device(Rig& rig, Samples& samples) {
  const auto count = static_cast<int>(rig.plugin().enumerate().size());
  const auto accepts = [](const std::function<void()>& action) {
    try {
      action();
    } catch (const DeviceError&) {
      return false;
    }
    return true;
  };
  const bool is_described = accepts([&] { static_cast<void>(rig.plugin().describe(count)); });
  const bool is_opened = accepts([&] { const OpenDevice absent(rig.plugin(), count); });
  if (count > 1 && (is_described || is_opened)) {
    throw Fault(fmt::format("`{}` accepts the index {}, though there are {} devices",
                            is_described ? "describe" : "open", count, count));
  }
  check_that_it_works(rig, samples);
}

// As shunt::reset_device does.
void open_again(Rig& rig, Samples& samples) {
  rig.close();
  rig.open();
  check_that_it_works(rig, samples);
}

}  // namespace

void add_error_probes(Probes& probes) {
  probes.push_back({"errors", "an impossible allocation", allocate_the_impossible, Depth::quick, true});
  probes.push_back({"errors", "an unsupported kernel", launch_an_unsupported_kernel, Depth::quick, true});
  probes.push_back({"errors", "an unknown kernel", launch_an_unknown_kernel, Depth::quick, true});
  probes.push_back({"errors", "a bad device index", ask_for_an_absent_device, Depth::quick, true});
  probes.push_back({"errors", "closing and opening again", open_again, Depth::full, true});
}

}  // namespace shunt::conformance
