#include "plugins/process/protocol.hpp"

namespace shunt::protocol {

// It holds no address, so equal kernels give equal bytes.
void add_kernel(MessageWriter& message, const shunt_kernel& kernel) {
  const auto list = [](const auto* first, int32_t count) {
    return std::span(first, static_cast<size_t>(count));
  };
  message.add(std::string_view(kernel.operation), std::string_view(kernel.modes),
              list(kernel.inputs, kernel.input_count), list(kernel.outputs, kernel.output_count),
              list(kernel.scalars, kernel.scalar_count), kernel.precision, kernel.group_threads,
              kernel.group_percent, kernel.cores, kernel.program != nullptr);
  if (kernel.program == nullptr) return;
  shunt_program program = *kernel.program;
  program.steps = nullptr;
  program.counters = nullptr;
  message.add(program, list(kernel.program->steps, program.step_count),
              list(kernel.program->counters, program.counter_count));
}

ReceivedKernel::ReceivedKernel(MessageReader& message)
    : operation_(message.take_text()),
      modes_(message.take_text()),
      inputs_(message.take_list<shunt_tensor>()),
      outputs_(message.take_list<shunt_tensor>()),
      scalars_(message.take_list<shunt_scalar>()) {
  kernel_ = {.size = sizeof kernel_,
             .operation = operation_.c_str(),
             .inputs = inputs_.data(),
             .outputs = outputs_.data(),
             .scalars = scalars_.data(),
             .input_count = static_cast<int32_t>(inputs_.size()),
             .output_count = static_cast<int32_t>(outputs_.size()),
             .scalar_count = static_cast<int32_t>(scalars_.size()),
             .modes = modes_.c_str(),
             .precision = message.take<shunt_precision>(),
             .group_threads = message.take<int64_t>(),
             .group_percent = message.take<int64_t>(),
             .cores = message.take<int64_t>()};
  if (!message.take<bool>()) return;
  program_ = message.take<shunt_program>();
  program_.steps = (steps_ = message.take_list<shunt_step>()).data();
  program_.counters = (counters_ = message.take_list<shunt_tensor>()).data();
  kernel_.program = &program_;
}

}  // namespace shunt::protocol
