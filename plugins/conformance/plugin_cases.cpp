// The operations that a plugin brings, on its own samples and against its own host implementation.
#include <fmt/core.h>

#include <algorithm>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/rig.hpp"
#include "plugins/plugin_operation.hpp"

namespace shunt::conformance {
namespace {

constexpr int32_t most_variants = 256;

struct Sample {
  Sample(const shunt_operation& operation, int32_t variant, int64_t elements)
      : inputs(operation.input_count) {
    for (const shunt_attribute& attribute : std::span(operation.attributes, operation.attribute_count))
      scalars.push_back(attribute.otherwise);
    exists = operation.sample(variant, elements, inputs.data(), scalars.data()) != 0;
  }

  std::vector<shunt_tensor> inputs;
  std::vector<shunt_scalar> scalars;
  bool exists;
};

Operand& add_like(Call& call, Role role, const shunt_tensor& tensor) {
  const bool is_valid =
      shunt_dtype_bytes(tensor.dtype) != 0 && tensor.rank >= 0 && tensor.rank <= SHUNT_MAX_RANK &&
      std::all_of(tensor.shape, tensor.shape + tensor.rank, [](int64_t n) { return n > 0; });
  if (!is_valid) {
    throw Fault(fmt::format("`{}` gives a tensor with a bad type, rank or extent",
                            role == Role::input ? "sample" : "shape"));
  }
  return call.add(role, DType{tensor.dtype}, Axes(tensor.shape, tensor.shape + tensor.rank),
                  Order::contiguous);
}

/// The host's failure is not the device's, which stays in use.
template <class Function, class... Arguments>
void call_on_host(const char* name, Function* function, Arguments... arguments) {
  try {
    call_checked(function, arguments...);
  } catch (const DeviceError& failure) {
    throw Fault(fmt::format("`{}` refuses the operation's own sample: {}", name, failure.what()));
  }
}

/// Sets each operand's `after`, and gives the time that the plugin took.
Seconds run_on_host(const shunt_operation& operation, Call& call) {
  std::vector<shunt_buffer*> buffers;
  for (Operand* operand : call.operands()) {
    operand->after = operand->before;
    buffers.push_back(reinterpret_cast<shunt_buffer*>(operand->after.address(0)));
  }
  const Description description(call, buffers);
  const Seconds began = now();
  call_on_host("run_on_host", operation.run_on_host, &description.kernel());
  return now() - began;
}

// Nothing is known of how errors arise in it, so they are measured against the largest element.
void verify_against_host(const shunt_operation& operation, const Call& call, Judge& judge) {
  Call reference = call;
  run_on_host(operation, reference);
  try {
    reference.check_guards();
  } catch (const Fault& fault) {
    throw Fault(fmt::format("in `run_on_host`, {}", fault.what()));
  }
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    const Operand& right = reference.outputs[index];
    double largest = 0;
    for (int64_t i = 0; i < right.count(); ++i) {
      const double size = std::abs(right.after.number(right.place_of(i)));
      if (std::isfinite(size)) largest = std::max(largest, size);
    }
    for (int64_t i = 0; i < right.count(); ++i) {
      const int64_t place = right.place_of(i);
      if (is_inexact(right.dtype())) {
        judge.compare(call.outputs[index], place, right.after.number(place), is_short(right.dtype()) ? 2 : 64,
                      largest);
      } else {
        judge.compare_exactly(call.outputs[index], place, right.after.scalar(place));
      }
    }
  }
}

Trial trial_of(const shunt_operation& operation, int32_t variant, const Setup& setup) {
  const Sample sample(operation, variant, setup.sizes.m * setup.sizes.n);
  if (!sample.exists) throw Skip("`sample` has no such variant at this size");
  Call made(operation.name, setup);
  made.scalars = sample.scalars;
  for (const shunt_tensor& input : sample.inputs) add_like(made, Role::input, input).fill(made.dice);
  std::vector<shunt_tensor> outputs(operation.output_count);
  const Description without_outputs(made);
  shunt_kernel kernel = without_outputs.kernel();
  kernel.outputs = outputs.data();
  kernel.output_count = operation.output_count;
  call_on_host("shape", operation.shape, &kernel, outputs.data());
  for (const shunt_tensor& output : outputs) add_like(made, Role::output, output);
  if (const double flops = operation.flops(&Description(made).kernel()); !std::isfinite(flops) || flops < 0)
    throw Fault(fmt::format("`flops` gives {}", flops));
  return {std::move(made),
          [&operation](const Call& call, Judge& judge) { verify_against_host(operation, call, judge); },
          [&operation](const Call& call) {
            Call copy = call;
            return std::min(run_on_host(operation, copy), run_on_host(operation, copy));
          }};
}

}  // namespace

void add_plugin_cases(Computations& cases, const Plugin& plugin) {
  constexpr Sizes usual{37, 29};
  for (const shunt_operation* operation : operations_of(plugin.table())) {
    for (int32_t variant = 0; variant < most_variants; ++variant) {
      const Sample sample(*operation, variant, usual.m * usual.n);
      const char* name = operation->name;
      if (!sample.exists && variant == 0) throw Fault(fmt::format("its operation {} has no sample", name));
      if (!sample.exists) break;
      const DType dtype{sample.inputs[0].dtype};
      const auto add = [&](Sizes sizes, Layout layout, Depth depth, bool is_timed = false) {
        cases.push_back({name, dtype, fmt::format("variant {}", variant), sizes, layout,
                         [=](const Setup& setup) { return trial_of(*operation, variant, setup); }, depth,
                         is_timed});
      };
      add(usual, Layout::strided, Depth::quick);
      add({4, 4}, Layout::flush, Depth::full);
      add({256, 257}, Layout::dense, Depth::full, true);
    }
  }
}

}  // namespace shunt::conformance
