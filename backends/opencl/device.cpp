#include "backends/opencl/device.hpp"

#include <bit>
#include <map>

#include "backends/opencl/blas.hpp"
#include "backends/opencl/compiler.hpp"

#include "backends/source/launches.hpp"
#include "backends/source/printer.hpp"
#include "backends/source/program_store.hpp"
#include "backends/source/warm_up.hpp"

namespace shunt::opencl {
namespace {

struct Card {
  Card(const shunt_host& host, cl_device_id device)
      : id(device),
        context(create("create a context", clCreateContext, nullptr, 1U, &id, nullptr, nullptr)),
        compiler(host, context.get(), id) {}

  [[nodiscard]] Owned<cl_command_queue> create_queue() const {
    return create("create a queue", clCreateCommandQueue, context.get(), id, cl_command_queue_properties{0});
  }
  [[nodiscard]] Owned<cl_mem> create_buffer(size_t bytes, cl_mem_flags flags = 0) const {
    return create("allocate memory", clCreateBuffer, context.get(), CL_MEM_READ_WRITE | flags, bytes,
                  nullptr);
  }

  cl_device_id id;
  Owned<cl_context> context;
  Compiler compiler;
  source::ProgramStore<Compiler> programs{compiler};
};

struct Event : plugin::Event {
  bool done() override {
    if (!marker) return true;
    cl_int status = CL_COMPLETE;
    check(clGetEventInfo(marker.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr),
          "query an event");
    if (status < 0) check(status, "finish a kernel or a copy");
    return status == CL_COMPLETE;
  }

  Owned<cl_event> marker;
};

class Queue : public plugin::Queue {
 public:
  explicit Queue(Card& card) : card_(card), queue_(card.create_queue()) {}
  ~Queue() override { clFinish(queue_.get()); }

  void upload(const shunt_copy& copy) override {
    transfer(copy, clEnqueueWriteBuffer, clEnqueueWriteBufferRect);
  }
  void download(const shunt_copy& copy) override {
    transfer(copy, clEnqueueReadBuffer, clEnqueueReadBufferRect);
  }

  void launch(const shunt_kernel& kernel) override {
    if (kernel.program != nullptr) {
      launch_fused(kernel);
    } else {
      run_clblast(card_.context.get(), queue_.get(), plugin::Level3(kernel));
    }
  }

  void record(plugin::Event& event) override {
    cl_event marker = nullptr;
    check(clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &marker), "record an event");
    static_cast<Event&>(event).marker.reset(marker);
    // Nothing has to start before a flush, and neither polling nor another queue's wait is one.
    check(clFlush(queue_.get()), "start a queue");
  }

  void wait(plugin::Event& event) override {
    cl_event marker = static_cast<Event&>(event).marker.get();
    if (marker != nullptr)
      check(clEnqueueBarrierWithWaitList(queue_.get(), 1, &marker, nullptr), "wait for an event");
  }

 private:
  template <class Run, class Rectangle>
  void transfer(const shunt_copy& copy, Run* copy_run, Rectangle* copy_rectangle) {
    cl_mem memory = memory_of(copy.buffer);
    if (copy.rows == 1) {
      check(copy_run(queue_.get(), memory, CL_FALSE, copy.buffer_offset, copy.row_bytes, copy.host, 0,
                     nullptr, nullptr),
            "copy");
      return;
    }
    const std::array<size_t, 3> origin{copy.buffer_offset % copy.buffer_pitch,
                                       copy.buffer_offset / copy.buffer_pitch, 0};
    const std::array<size_t, 3> host_origin{};
    const std::array<size_t, 3> extent{copy.row_bytes, copy.rows, 1};
    check(copy_rectangle(queue_.get(), memory, CL_FALSE, origin.data(), host_origin.data(), extent.data(),
                         copy.buffer_pitch, 0, copy.host_pitch, 0, copy.host, 0, nullptr, nullptr),
          "copy");
  }

  // A kernel object holds its arguments, so each queue has its own.
  cl_kernel function_of(cl_program program, const char* name) {
    Owned<cl_kernel>& function = functions_[{program, name}];
    if (!function) function = create("find a kernel", clCreateKernel, program, name);
    return function.get();
  }

  [[nodiscard]] source::LaunchLimits limits_for(cl_kernel function) const {
    size_t threads = 1;
    check(clGetKernelWorkGroupInfo(function, card_.id, CL_KERNEL_WORK_GROUP_SIZE, sizeof threads, &threads,
                                   nullptr),
          "query a kernel");
    return {std::min(source::most_group_threads, static_cast<int64_t>(std::bit_floor(threads))),
            property_of<cl_uint>(card_.id, CL_DEVICE_MAX_COMPUTE_UNITS)};
  }

  void launch_fused(const shunt_kernel& kernel) {
    cl_program program = card_.programs.find(source_of(kernel), true).program->get();
    if (kernel.program->reduction != SHUNT_REDUCE_NONE && !partials_) {
      partials_ = card_.create_buffer(source::partials_bytes);
    }
    const source::LaunchLimits limits = limits_for(function_of(program, "run"));
    auto* partials = reinterpret_cast<shunt_buffer*>(partials_.get());
    for (const source::Launch& launch : source::launches_for(kernel, limits, partials)) {
      cl_kernel function = function_of(program, launch.function);
      cl_uint index = 0;
      for (const source::Parameter& parameter : launch.parameters) {
        check(clSetKernelArg(function, index++, parameter.bytes, &parameter.value), "pass an argument");
      }
      const auto group = static_cast<size_t>(limits.group_threads);
      const size_t all = group * static_cast<size_t>(launch.groups);
      check(clEnqueueNDRangeKernel(queue_.get(), function, 1, nullptr, &all, &group, 0, nullptr, nullptr),
            "launch a kernel");
    }
  }

  Card& card_;
  Owned<cl_command_queue> queue_;
  Owned<cl_mem> partials_;
  std::map<std::pair<cl_program, std::string_view>, Owned<cl_kernel>> functions_;
};

class Device : public plugin::Device {
 public:
  Device(const shunt_host& host, cl_device_id id)
      : card_(host, id), has_float64_(has_float64(id)), mapping_queue_(card_.create_queue()) {}

  bool supports(const shunt_kernel& kernel) override {
    if (plugin::is_operation(kernel, SHUNT_OPERATION_FUSED)) {
      return source::can_print(*kernel.program) &&
             (has_float64_ || !source::uses_type(*kernel.program, SHUNT_FLOAT64));
    }
    // CLBlast's kernels index with 32 bits.
    return plugin::Level3::includes(kernel) && plugin::every_matrix(kernel, plugin::has_int32_indices) &&
           (has_float64_ || !plugin::is_double(kernel.outputs[0].dtype));
  }

  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) override {
    if (kernel.program != nullptr) return card_.programs.find(source_of(kernel), may_be_slow).readiness;
    return warm_up_.prepare(*this, kernel, may_be_slow);
  }

  shunt_buffer* allocate(size_t bytes) override {
    return reinterpret_cast<shunt_buffer*>(card_.create_buffer(bytes).release());
  }
  void release(shunt_buffer* buffer) noexcept override { clReleaseMemObject(memory_of(buffer)); }

  // OpenCL has no call for pinning. Drivers pin a mapped buffer that was allocated on the host.
  void* allocate_pinned(size_t bytes) override {
    Owned<cl_mem> buffer = card_.create_buffer(bytes, CL_MEM_ALLOC_HOST_PTR);
    cl_int result = CL_SUCCESS;
    void* memory = clEnqueueMapBuffer(mapping_queue_.get(), buffer.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                      0, bytes, 0, nullptr, nullptr, &result);
    check(result, "pin host memory");
    const std::lock_guard lock(mutex_);
    pinned_.emplace(memory, std::move(buffer));
    return memory;
  }

  void release_pinned(void* memory) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto entry = pinned_.extract(memory);
    clEnqueueUnmapMemObject(mapping_queue_.get(), entry.mapped().get(), memory, 0, nullptr, nullptr);
    clFinish(mapping_queue_.get());
  }

  std::unique_ptr<plugin::Queue> create_queue() override { return std::make_unique<Queue>(card_); }
  std::unique_ptr<plugin::Event> create_event() override { return std::make_unique<Event>(); }

 private:
  Card card_;
  bool has_float64_;
  Owned<cl_command_queue> mapping_queue_;
  source::WarmUp warm_up_;
  std::mutex mutex_;
  std::map<void*, Owned<cl_mem>> pinned_;
};

}  // namespace

std::unique_ptr<plugin::Device> open_device(const shunt_host& host, cl_device_id id) {
  return std::make_unique<Device>(host, id);
}

}  // namespace shunt::opencl
