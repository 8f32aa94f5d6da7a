#include "backends/cuda/device.hpp"

#include <bit>

#include "backends/cuda/compiler.hpp"
#include "backends/cuda/lapack.hpp"
#include "backends/source/program_store.hpp"
#include "backends/source/scratch.hpp"
#include "backends/source/warm_up.hpp"

namespace shunt::cuda {
namespace {

CUdeviceptr address_of(shunt_buffer* buffer) { return reinterpret_cast<CUdeviceptr>(buffer); }

bool is_rounded_gemm(const shunt_kernel& kernel) {
  return kernel.precision != SHUNT_PRECISION_EXACT && plugin::is_operation(kernel, SHUNT_OPERATION_GEMM);
}

class Toolchain {
 public:
  using Program = std::shared_ptr<CUmod_st>;
  static constexpr const char* prelude = cuda::prelude;

  Toolchain(const shunt_host& host, const Context& context, int capability)
      : host_(host), context_(context), capability_(capability) {}

  const plugin::KernelCache& cache() { return tools().cache; }

  Program load(const std::string& binary) {
    const Context::Scope current(context_);
    CUmodule module = nullptr;
    check(driver().cuModuleLoadData(&module, binary.c_str()), "load a kernel");
    return {module, [this](CUmodule loaded) {
              const Context::Scope again(context_);
              driver().cuModuleUnload(loaded);
            }};
  }

  std::pair<Program, std::string> compile(const std::string& source) {
    const std::string binary = tools().compiler.compile(source);
    return {load(binary), binary};
  }

 private:
  struct Tools {
    Compiler compiler;
    plugin::KernelCache cache;
  };

  // A program that only multiplies matrices never loads NVRTC.
  const Tools& tools() {
    const std::lock_guard lock(mutex_);
    if (!tools_) {
      const Compiler compiler(capability_);
      tools_ = std::make_unique<Tools>(Tools{
          compiler, {host_, compiler.options(), "sm_" + std::to_string(capability_), compiler.version()}});
    }
    return *tools_;
  }

  const shunt_host& host_;
  const Context& context_;
  int capability_;
  std::mutex mutex_;
  std::unique_ptr<Tools> tools_;
};

struct Card {
  Card(const shunt_host& host, CUdevice card)
      : context(card),
        limits{.compute_units = attribute_of(card, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)},
        widest_pitch(static_cast<uint64_t>(attribute_of(card, CU_DEVICE_ATTRIBUTE_MAX_PITCH))),
        toolchain(host, context, capability_of(card)) {}

  Context context;
  source::LaunchLimits limits;
  uint64_t widest_pitch;
  Toolchain toolchain;
  source::ProgramStore<Toolchain> programs{toolchain};
  Blas blas{context};
  Lapack lapack{context, blas};
};

class Event : public plugin::Event {
 public:
  explicit Event(const Context& context) : context_(context) {
    const Context::Scope current(context_);
    check(driver().cuEventCreate(&handle_, CU_EVENT_DISABLE_TIMING), "create an event");
  }
  ~Event() override { driver().cuEventDestroy(handle_); }

  static CUevent handle_of(plugin::Event& event) { return static_cast<Event&>(event).handle_; }

  bool done() override {
    const Context::Scope current(context_);
    const CUresult result = driver().cuEventQuery(handle_);
    if (result != CUDA_ERROR_NOT_READY) check(result, "finish a kernel or a copy");
    return result == CUDA_SUCCESS;
  }

 private:
  const Context& context_;
  CUevent handle_ = nullptr;
};

class Queue : public plugin::Queue {
 public:
  Queue(plugin::Device& device, Card& card) : card_(card), scratch_(device) {
    const Context::Scope current(card_.context);
    // A blocking stream would wait for the program's own CUDA work.
    check(driver().cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  }
  ~Queue() override {
    const Context::Scope current(card_.context);
    driver().cuStreamSynchronize(stream_);
    driver().cuStreamDestroy(stream_);
  }

  void upload(const shunt_copy& copy) override { transfer(copy, true); }
  void download(const shunt_copy& copy) override { transfer(copy, false); }

  void launch(const shunt_kernel& kernel) override {
    const Context::Scope current(card_.context);
    if (const source::Generator* generator = source::generator_for(kernel)) {
      run(card_.programs.find(kernel, true).program->get(), generator->job_for(kernel, card_.limits));
    } else if (plugin::is_operation(kernel, SHUNT_OPERATION_GEMM_BATCHED) || is_rounded_gemm(kernel)) {
      card_.blas.multiply(stream_, kernel);
    } else if (plugin::Level3::includes(kernel)) {
      card_.blas.run(stream_, plugin::Level3(kernel), kernel.precision);
    } else {
      card_.lapack.run(stream_, kernel);
    }
  }

  void record(plugin::Event& event) override {
    const Context::Scope current(card_.context);
    check(driver().cuEventRecord(Event::handle_of(event), stream_), "record an event");
  }

  void wait(plugin::Event& event) override {
    const Context::Scope current(card_.context);
    check(driver().cuStreamWaitEvent(stream_, Event::handle_of(event), 0), "wait for an event");
  }

 private:
  void transfer(const shunt_copy& copy, bool up) {
    const Context::Scope current(card_.context);
    const char* action = up ? "upload" : "download";
    const CUdeviceptr address = address_of(copy.buffer) + copy.buffer_offset;
    if (copy.rows > 1 && std::max(copy.buffer_pitch, copy.host_pitch) <= card_.widest_pitch) {
      // The driver reads only the address that each side's memory type calls for.
      const CUDA_MEMCPY2D rectangle{.srcMemoryType = up ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                                    .srcHost = copy.host,
                                    .srcDevice = address,
                                    .srcPitch = up ? copy.host_pitch : copy.buffer_pitch,
                                    .dstMemoryType = up ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                                    .dstHost = copy.host,
                                    .dstDevice = address,
                                    .dstPitch = up ? copy.buffer_pitch : copy.host_pitch,
                                    .WidthInBytes = copy.row_bytes,
                                    .Height = copy.rows};
      check(driver().cuMemcpy2DAsync(&rectangle, stream_), action);
      return;
    }
    for (uint64_t row = 0; row < copy.rows; ++row) {
      char* host = static_cast<char*>(copy.host) + (row * copy.host_pitch);
      const CUdeviceptr there = address + (row * copy.buffer_pitch);
      check(up ? driver().cuMemcpyHtoDAsync(there, host, copy.row_bytes, stream_)
               : driver().cuMemcpyDtoHAsync(host, there, copy.row_bytes, stream_),
            action);
    }
  }

  void run(CUmodule module, source::Job job) {
    scratch_.lend_to(job);
    std::vector<void*> arguments;
    for (source::Launch& launch : job.launches) {
      CUfunction function = nullptr;
      check(driver().cuModuleGetFunction(&function, module, launch.function), "find a kernel");
      arguments.resize(launch.arguments.size());
      std::ranges::transform(launch.arguments, arguments.begin(),
                             [](source::Argument& each) { return &each.bits; });
      check(driver().cuLaunchKernel(function, static_cast<unsigned>(launch.groups), 1, 1,
                                    static_cast<unsigned>(launch.threads), 1, 1, 0, stream_, arguments.data(),
                                    nullptr),
            "launch a kernel");
    }
  }

  Card& card_;
  CUstream stream_ = nullptr;
  source::Scratch scratch_;
};

class Device : public plugin::Device {
 public:
  Device(const shunt_host& host, int index) : card_(host, card_at(index)) {}

  bool supports(const shunt_kernel& kernel) override {
    if (const source::Generator* generator = source::generator_for(kernel))
      return generator->supports(kernel);
    if (plugin::Level3::includes(kernel) || plugin::is_operation(kernel, SHUNT_OPERATION_GEMM_BATCHED))
      return plugin::every_matrix(kernel, plugin::has_int32_sizes);
    return plugin::is_lapack(kernel) && plugin::every_matrix(kernel, plugin::has_int32_indices);
  }

  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) override {
    if (source::generator_for(kernel) != nullptr) return card_.programs.find(kernel, may_be_slow).readiness;
    return warm_up_.prepare(*this, kernel, may_be_slow);
  }

  shunt_buffer* allocate(size_t bytes) override {
    const Context::Scope current(card_.context);
    CUdeviceptr address = 0;
    check(driver().cuMemAlloc(&address, source::in_whole_packs(bytes)), "allocate device memory");
    return std::bit_cast<shunt_buffer*>(address);
  }

  void release(shunt_buffer* buffer) noexcept override {
    const Context::Scope current(card_.context);
    driver().cuMemFree(address_of(buffer));
  }

  void* allocate_pinned(size_t bytes) override {
    const Context::Scope current(card_.context);
    void* memory = nullptr;
    check(driver().cuMemHostAlloc(&memory, bytes, 0), "pin host memory");
    return memory;
  }

  void release_pinned(void* memory) noexcept override {
    const Context::Scope current(card_.context);
    driver().cuMemFreeHost(memory);
  }

  std::unique_ptr<plugin::Queue> create_queue() override { return std::make_unique<Queue>(*this, card_); }
  std::unique_ptr<plugin::Event> create_event() override { return std::make_unique<Event>(card_.context); }

 private:
  Card card_;
  source::WarmUp warm_up_;
};

}  // namespace

std::unique_ptr<plugin::Device> open_device(const shunt_host& host, int index) {
  return std::make_unique<Device>(host, index);
}

}  // namespace shunt::cuda
