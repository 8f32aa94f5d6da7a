#include "backends/cuda/device.hpp"

#include <bit>
#include <utility>

#include "backends/cuda/compiler.hpp"
#include "backends/cuda/fft.hpp"
#include "backends/cuda/lapack.hpp"
#include "backends/cuda/launcher.hpp"
#include "backends/cuda/peers.hpp"
#include "backends/cuda/sparse.hpp"
#include "backends/source/conversion.hpp"
#include "backends/source/program_store.hpp"
#include "backends/source/scratch.hpp"
#include "backends/source/warm_up.hpp"

namespace shunt::cuda {
namespace {

CUdeviceptr address_of(shunt_buffer* buffer) { return reinterpret_cast<CUdeviceptr>(buffer); }

// For a smaller product, TF32 is faster than making the 16-bit copies.
bool is_worth_shortening(const shunt_kernel& kernel) {
  constexpr int64_t least_side = 1024;
  const bool may_be_short =
      kernel.precision == SHUNT_PRECISION_BF16 || kernel.precision == SHUNT_PRECISION_FP16;
  return may_be_short && plugin::is_operation(kernel, SHUNT_OPERATION_GEMM) &&
         std::min(kernel.outputs[0].shape[0], kernel.outputs[0].shape[1]) >= least_side;
}

class Toolchain {
 public:
  using Program = std::shared_ptr<CUmod_st>;
  static constexpr auto with_prelude = cuda::with_prelude;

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
        limits{.compute_units = attribute_of(card, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
               .subgroup_threads = 32},
        widest_pitch(static_cast<uint64_t>(attribute_of(card, CU_DEVICE_ATTRIBUTE_MAX_PITCH))),
        toolchain(host, context, capability_of(card)) {}

  Context context;
  source::LaunchLimits limits;
  uint64_t widest_pitch;
  Toolchain toolchain;
  source::ProgramStore<Toolchain> programs{toolchain};
  Blas blas{context};
  Lapack lapack{context, blas};
  Fft fft{context};
  Sparse sparse{context};
  PeerCopier peers{context, widest_pitch};
};

const Context& context_of(plugin::Device& device);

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
  Queue(plugin::Device& device, Card& card)
      : device_(device), card_(card), scratch_(device), workspace_(device) {
    const Context::Scope current(card_.context);
    // A blocking stream would wait for the program's own CUDA work.
    check(driver().cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  }
  ~Queue() override {
    const Context::Scope current(card_.context);
    driver().cuStreamSynchronize(stream_);
    launcher_ = {};
    driver().cuStreamDestroy(stream_);
  }

  void upload(const shunt_copy& copy) override { transfer(copy, true); }
  void download(const shunt_copy& copy) override { transfer(copy, false); }

  void copy_from_peer(const shunt_peer_copy& copy) override {
    const Context::Scope current(card_.context);
    card_.peers.copy(context_of(plugin::source_of(copy)), copy, flushed());
  }

  void launch(const shunt_kernel& kernel) override {
    const Context::Scope current(card_.context);
    if (source::generator_for(kernel) != nullptr) {
      hold_back(kernel);
      // The next launch may be waiting for an upload of its own.
      if (std::exchange(follows_a_wait_, false)) flushed();
    } else if (!device_.supports(kernel)) {
      throw plugin::Failure(SHUNT_BAD_KERNEL, std::string("it does not support this ") + kernel.operation);
    } else if (plugin::is_operation(kernel, SHUNT_OPERATION_FFT)) {
      card_.fft.run(flushed(), kernel, workspace_);
    } else if (plugin::is_operation(kernel, SHUNT_OPERATION_CSR_PRODUCT)) {
      card_.sparse.multiply(flushed(), kernel, workspace_);
    } else if (is_worth_shortening(kernel)) {
      multiply_shortened(plugin::Level3(kernel),
                         kernel.precision == SHUNT_PRECISION_FP16 ? SHUNT_FLOAT16 : SHUNT_BFLOAT16);
    } else if (plugin::is_batched_product(kernel)) {
      const shunt_tensor* factors = kernel.inputs;
      const shunt_tensor& product = kernel.outputs[0];
      card_.blas.multiply(
          flushed(),
          {"gemm", kernel.modes, 1, plugin::Matrix(factors[0]), plugin::Matrix(factors[1]), 0,
           plugin::Matrix(product)},
          {product.shape[2], factors[0].strides[2], factors[1].strides[2], product.strides[2]},
          kernel.precision);
    } else if (plugin::Level3::includes(kernel)) {
      card_.blas.run(flushed(), plugin::Level3(kernel), kernel.precision);
    } else {
      card_.lapack.run(flushed(), kernel, [&](const plugin::Matrix& from, const plugin::Matrix& to) {
        hold_back(source::Conversion(from, to).kernel());
        flushed();
      });
    }
  }

  void record(plugin::Event& event) override {
    const Context::Scope current(card_.context);
    check(driver().cuEventRecord(Event::handle_of(event), flushed()), "record an event");
  }

  void wait(plugin::Event& event) override {
    const Context::Scope current(card_.context);
    check(driver().cuStreamWaitEvent(flushed(), Event::handle_of(event), 0), "wait for an event");
    follows_a_wait_ = true;
  }

 private:
  CUstream flushed() {
    launcher_.flush(stream_);
    return stream_;
  }

  void transfer(const shunt_copy& copy, bool up) {
    const Context::Scope current(card_.context);
    flushed();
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

  void hold_back(const shunt_kernel& kernel) {
    source::Job job = source::generator_for(kernel)->job_for(kernel, source::hinted(card_.limits, kernel));
    if (!scratch_.suits(job.scratch_bytes)) flushed();
    scratch_.lend_to(job);
    launcher_.add(card_.programs.find(kernel, true).program->get(), std::move(job));
  }

  // Asked to round float32 factors to 16 bits by itself, cuBLAS uses TF32 at half the speed. The copies are
  // made for a part of the inner axis at a time, which bounds their memory.
  void multiply_shortened(const plugin::Level3& whole, shunt_dtype dtype) {
    constexpr int64_t most_elements = int64_t{96} << 20;
    const auto aligned = [](int64_t rows) { return (rows + 7) / 8 * 8; };  // as tensor cores need
    const int64_t depth = std::min(whole.k, aligned(1 + (most_elements / (whole.m + whole.n))));
    shunt_buffer* memory =
        workspace_.take(static_cast<size_t>(aligned(depth) * (aligned(whole.m) + aligned(whole.n))) * 2);
    for (int64_t first = 0; first < whole.k; first += depth) {
      const int64_t count = std::min(depth, whole.k - first);
      const auto shortened = [&](const plugin::Matrix& x, bool inner_is_rows, int64_t offset) {
        const plugin::Matrix part =
            inner_is_rows ? x.block(first, 0, count, x.columns) : x.block(0, first, x.rows, count);
        plugin::Matrix copy(memory, dtype, part.rows, part.columns);
        copy.offset = offset;
        copy.leading = aligned(part.rows);
        hold_back(source::Conversion(part, copy).kernel());
        return copy;
      };
      const plugin::Matrix a = shortened(whole.a, whole.modes[0] != 'N', 0);
      const plugin::Matrix b = shortened(whole.b, whole.modes[1] == 'N', a.leading * a.columns);
      card_.blas.multiply(flushed(),
                          {"gemm", whole.modes, whole.alpha, a, b, first == 0 ? whole.beta : 1, whole.c});
    }
  }

  plugin::Device& device_;
  Card& card_;
  CUstream stream_ = nullptr;
  source::Scratch scratch_;
  source::Scratch workspace_;  ///< of a library's call
  Launcher launcher_;
  bool follows_a_wait_ = false;
};

class Device : public plugin::Device {
 public:
  Device(const shunt_host& host, CUdevice card) : handle_(card), card_(host, card) {}

  [[nodiscard]] const Context& context() const { return card_.context; }

  bool supports(const shunt_kernel& kernel) override {
    if (const source::Generator* generator = source::generator_for(kernel))
      return generator->supports(kernel);
    if (plugin::is_operation(kernel, SHUNT_OPERATION_FFT)) return true;
    if (plugin::is_operation(kernel, SHUNT_OPERATION_CSR_PRODUCT)) return Sparse::supports(kernel);
    if (plugin::Level3::includes(kernel) || plugin::is_batched_product(kernel))
      return plugin::every_matrix(kernel, plugin::has_int32_sizes);
    return Lapack::supports(kernel);
  }

  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) override {
    if (source::generator_for(kernel) != nullptr) return card_.programs.find(kernel, may_be_slow).readiness;
    const Context::Scope current(card_.context);
    if (plugin::is_operation(kernel, SHUNT_OPERATION_FFT)) return card_.fft.prepare(kernel, may_be_slow);
    if (plugin::is_operation(kernel, SHUNT_OPERATION_CSR_PRODUCT)) return card_.sparse.prepare(may_be_slow);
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

  bool register_pinned(void* memory, size_t bytes) override {
    const Context::Scope current(card_.context);
    return driver().cuMemHostRegister(memory, bytes, 0) == CUDA_SUCCESS;
  }

  void unregister_pinned(void* memory) noexcept override {
    const Context::Scope current(card_.context);
    driver().cuMemHostUnregister(memory);
  }

  std::shared_ptr<void> export_copy(shunt_buffer* buffer, size_t bytes) override {
    // Its own hold on the context keeps the memory through a reset. cuMemFree waits for the card's work.
    const auto context = std::make_shared<Context>(handle_);
    std::shared_ptr<shunt_buffer> copy(allocate(bytes), [context](shunt_buffer* unused) {
      const Context::Scope current(*context);
      driver().cuMemFree(address_of(unused));
    });
    import_copy(buffer, copy.get(), bytes);
    return copy;
  }

  void import_copy(const void* address, shunt_buffer* buffer, size_t bytes) override {
    const Context::Scope current(card_.context);
    const CUresult result = driver().cuMemcpyDtoDAsync(
        address_of(buffer), reinterpret_cast<CUdeviceptr>(address), bytes, nullptr);
    if (result == CUDA_ERROR_INVALID_VALUE) {
      throw plugin::Failure(SHUNT_BAD_KERNEL,
                            "the card has no " + std::to_string(bytes) + " bytes at that address");
    }
    check(result, "copy on the card");
    check(driver().cuStreamSynchronize(nullptr), "copy on the card");
  }

  std::unique_ptr<plugin::Queue> create_queue() override { return std::make_unique<Queue>(*this, card_); }
  std::unique_ptr<plugin::Event> create_event() override { return std::make_unique<Event>(card_.context); }

 private:
  CUdevice handle_;
  Card card_;
  source::WarmUp warm_up_;
};

const Context& context_of(plugin::Device& device) { return static_cast<Device&>(device).context(); }

}  // namespace

std::unique_ptr<plugin::Device> open_device(const shunt_host& host, CUdevice card) {
  return std::make_unique<Device>(host, card);
}

}  // namespace shunt::cuda
