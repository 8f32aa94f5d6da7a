#include "backends/opencl/device.hpp"

#include <bit>
#include <map>
#include <shunt/programs.hpp>

#include "backends/opencl/blas.hpp"
#include "backends/opencl/compiler.hpp"
#include "backends/opencl/fft.hpp"
#include "backends/source/conversion.hpp"
#include "backends/source/fft_staging.hpp"
#include "backends/source/fused_parameters.hpp"
#include "backends/source/program_store.hpp"
#include "backends/source/scratch.hpp"
#include "backends/source/substitution.hpp"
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
    return create("allocate memory", clCreateBuffer, context.get(), CL_MEM_READ_WRITE | flags,
                  source::in_whole_packs(bytes), nullptr);
  }

  cl_device_id id;
  Owned<cl_context> context;
  Compiler compiler;
  source::ProgramStore<Compiler> programs{compiler};
  Fft fft{context.get(), id};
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
  Queue(plugin::Device& device, Card& card)
      : device_(device), card_(card), queue_(card.create_queue()), scratch_(device) {}
  ~Queue() override { clFinish(queue_.get()); }

  void upload(const shunt_copy& copy) override {
    transfer(copy, clEnqueueWriteBuffer, clEnqueueWriteBufferRect);
  }
  void download(const shunt_copy& copy) override {
    transfer(copy, clEnqueueReadBuffer, clEnqueueReadBufferRect);
  }

  void launch(const shunt_kernel& kernel) override {
    // Asking about a generated kernel would add to the latency of every launch, and compiling it refuses it
    // too.
    if (const source::Generator* generator = source::generator_for(kernel)) {
      run(*generator, kernel);
    } else if (!device_.supports(kernel)) {
      throw plugin::Failure(SHUNT_BAD_KERNEL, std::string("it does not support this ") + kernel.operation);
    } else if (plugin::is_operation(kernel, SHUNT_OPERATION_GEMM_BATCHED)) {
      multiply(kernel);
    } else if (plugin::is_operation(kernel, SHUNT_OPERATION_FFT)) {
      transform(kernel);
    } else if (plugin::is_operation(kernel, "trsm")) {
      solve(kernel);
    } else {
      run_clblast(queue_.get(), plugin::Level3(kernel));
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

  int64_t group_threads_of(cl_program program, const char* name) {
    size_t threads = 1;
    check(clGetKernelWorkGroupInfo(function_of(program, name), card_.id, CL_KERNEL_WORK_GROUP_SIZE,
                                   sizeof threads, &threads, nullptr),
          "query a kernel");
    return std::min(source::most_group_threads, static_cast<int64_t>(std::bit_floor(threads)));
  }

  void run(const source::Generator& generator, const shunt_kernel& kernel) {
    cl_program program = card_.programs.find(kernel, true).program->get();
    source::LaunchLimits limits{.compute_units = property_of<cl_uint>(card_.id, CL_DEVICE_MAX_COMPUTE_UNITS)};
    if (kernel.program != nullptr) limits.group_threads = group_threads_of(program, "run");
    source::Job job = generator.job_for(kernel, source::hinted(limits, kernel));
    scratch_.lend_to(job);
    for (const source::Launch& launch : job.launches) enqueue(program, launch);
  }

  void enqueue(cl_program program, const source::Launch& launch) {
    cl_kernel function = function_of(program, launch.function);
    for (cl_uint index = 0; const source::Argument& argument : launch.arguments)
      check(clSetKernelArg(function, index++, argument.bytes, &argument.bits), "pass an argument");
    const auto group = static_cast<size_t>(launch.threads);
    const size_t all = group * static_cast<size_t>(launch.groups);
    check(clEnqueueNDRangeKernel(queue_.get(), function, 1, nullptr, &all, &group, 0, nullptr, nullptr),
          "launch a kernel");
  }

  void solve(const shunt_kernel& kernel) {
    cl_program program = card_.programs.find(source::substitution, kernel, true).program->get();
    // There is a thread for each right-hand side, so small groups reach more compute units.
    constexpr int64_t group_threads = 32;
    source::solve_triangular(plugin::Level3(kernel),
                             {std::min(group_threads, group_threads_of(program, "substitute")),
                              [&](const source::Launch& launch) { enqueue(program, launch); },
                              [&](const plugin::Level3& product) { run_clblast(queue_.get(), product); }});
  }

  void transform(const shunt_kernel& kernel) {
    cl_program program = card_.programs.find(source::fft_staging, kernel, true).program->get();
    const int64_t threads = group_threads_of(program, "stage");
    shunt_tensor whole = Fft::whole_of(kernel);
    whole.buffer = scratch_.take(static_cast<size_t>(whole.shape[0] * whole.strides[0]) *
                                 shunt_dtype_bytes(whole.dtype));
    enqueue(program, source::staging_launch(kernel.input_count > 0 ? kernel.inputs[0] : kernel.outputs[1],
                                            whole, threads, kernel.modes[0] == 'C' && whole.rank == 2));
    card_.fft.run(queue_.get(), kernel, memory_of(whole.buffer));
    enqueue(program, source::staging_launch(whole, kernel.outputs[0], threads));
  }

  void convert(const shunt_tensor& from, const shunt_tensor& to) {
    run(source::fused, source::Conversion(plugin::Matrix(from), plugin::Matrix(to), to.shape[2],
                                          from.strides[2], to.strides[2])
                           .kernel());
  }

  // CLBlast would add 16-bit products up in 16 bits.
  void multiply(const shunt_kernel& kernel) {
    const std::array given{kernel.inputs[0], kernel.inputs[1], kernel.outputs[0]};
    if (!plugin::is_short(given[2].dtype)) return run_clblast_batch(queue_.get(), kernel.modes, given);
    std::array<Owned<cl_mem>, 3> memory;
    std::array<shunt_tensor, 3> wide{};
    for (size_t i = 0; i < wide.size(); ++i) {
      const int64_t* shape = given[i].shape;
      memory[i] = card_.create_buffer(static_cast<size_t>(shape[0] * shape[1] * shape[2]) * sizeof(float));
      wide[i] = {reinterpret_cast<shunt_buffer*>(memory[i].get()),
                 0,
                 SHUNT_FLOAT32,
                 3,
                 {shape[0], shape[1], shape[2]},
                 {1, shape[0], shape[0] * shape[1]}};
    }
    convert(given[0], wide[0]);
    convert(given[1], wide[1]);
    run_clblast_batch(queue_.get(), kernel.modes, wide);
    convert(wide[2], given[2]);
  }

  plugin::Device& device_;
  Card& card_;
  Owned<cl_command_queue> queue_;
  source::Scratch scratch_;
  std::map<std::pair<cl_program, std::string_view>, Owned<cl_kernel>> functions_;
};

bool suits_generated(cl_device_id id, const shunt_kernel& kernel) {
  if (kernel.program != nullptr)
    return source::has_room_for_parameters(kernel, property_of<size_t>(id, CL_DEVICE_MAX_PARAMETER_SIZE));
  if (plugin::is_operation(kernel, SHUNT_OPERATION_SCATTER_ADD) &&
      shunt_dtype_bytes(kernel.outputs[0].dtype) == 8 && !has_extension(id, "cl_khr_int64_base_atomics"))
    return false;
  return property_of<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= source::most_group_threads &&
         property_of<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE) >= source::most_local_bytes;
}

// CLBlast's kernels index with 32 bits.
bool suits_clblast(const shunt_kernel& kernel) {
  if (!plugin::is_operation(kernel, SHUNT_OPERATION_GEMM_BATCHED))
    return plugin::Level3::includes(kernel) && plugin::every_matrix(kernel, plugin::has_int32_indices);
  return std::ranges::all_of(std::array{kernel.inputs[0], kernel.inputs[1], kernel.outputs[0]},
                             [](const shunt_tensor& x) {
                               return std::max(x.shape[1] * plugin::Matrix(x).leading, x.strides[2]) <=
                                      (INT32_MAX - x.offset) / x.shape[2];
                             });
}

class Device : public plugin::Device {
 public:
  Device(const shunt_host& host, cl_device_id id)
      : card_(host, id),
        has_float64_(has_float64(id)),
        single_precision_(single_precision_of(id)),
        memory_bytes_(property_of<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE)),
        mapping_queue_(card_.create_queue()) {}

  bool supports(const shunt_kernel& kernel) override {
    const source::Generator* generator = source::generator_for(kernel);
    if (generator == nullptr) {
      return (plugin::is_operation(kernel, SHUNT_OPERATION_FFT) ? Fft::supports(kernel)
                                                                : suits_clblast(kernel)) &&
             single_precision_.suits(kernel) && (has_float64_ || !plugin::is_double(kernel.outputs[0].dtype));
    }
    return generator->supports(kernel) && (has_float64_ || !source::uses_float64(kernel)) &&
           single_precision_.suits(kernel) && suits_generated(card_.id, kernel);
  }

  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) override {
    if (source::generator_for(kernel) != nullptr) return card_.programs.find(kernel, may_be_slow).readiness;
    if (!plugin::is_operation(kernel, SHUNT_OPERATION_FFT))
      return warm_up_.prepare(*this, kernel, may_be_slow);
    if (card_.programs.find(source::fft_staging, kernel, may_be_slow).program == nullptr)
      return SHUNT_NOT_READY;
    return card_.fft.prepare(kernel, may_be_slow);
  }

  // Some drivers accept any size, and fail only when the buffer is first used.
  shunt_buffer* allocate(size_t bytes) override {
    if (bytes > memory_bytes_) check(CL_INVALID_BUFFER_SIZE, "allocate memory");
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

  // Any memory will do for a copy, but only a device that shares the host's copies it as fast.
  bool register_pinned(void* /*memory*/, size_t /*bytes*/) override {
    return property_of<cl_bool>(card_.id, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
  }

  void release_pinned(void* memory) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto entry = pinned_.extract(memory);
    clEnqueueUnmapMemObject(mapping_queue_.get(), entry.mapped().get(), memory, 0, nullptr, nullptr);
    clFinish(mapping_queue_.get());
  }

  std::unique_ptr<plugin::Queue> create_queue() override { return std::make_unique<Queue>(*this, card_); }
  std::unique_ptr<plugin::Event> create_event() override { return std::make_unique<Event>(); }

 private:
  Card card_;
  bool has_float64_;
  SinglePrecision single_precision_;
  size_t memory_bytes_;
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
