// Devices with memory of their own that compute on the host. A command runs only when an event that needs it
// is polled, so a missing wait gives a wrong result every time. New memory holds NaN.
//
//   MOCK_DEVICES    what each device supports, such as "gemm,fused"; the default is one device with "all"
//   MOCK_FAIL_AT    the device fails from its n-th command or allocation on; MOCK_FAILURE is the status
//   MOCK_VERSION    that of the fused programs which it knows
//   MOCK_ROOM       the size in bytes of the largest buffer that it can allocate
//   MOCK_LIMITS     its largest buffer, largest extent and alignment; it fails if one is broken
//   MOCK_REFUSES    an operation that it claims, and then will not launch
//   MOCK_KERNEL_MS  how long each kernel takes besides
//   MOCK_EXCLUSIVE  it cannot be open twice
//   MOCK_NO_DRIVER  the driver does not start
//   MOCK_EXITS      the driver ends in an exit handler, as CUDA's does
//   MOCK_START_MS   how long the driver takes to start
//   MOCK_JOURNAL    a file that gets a line when the driver begins to start, and when a device opens
//   MOCK_RANGES     a file that gets a line when a named range begins, and when it ends
//   MOCK_MEETING    a device's first kernel fails, after a wait, unless so many devices are at theirs at once
//   MOCK_KERNELS_MEET the same holds for every kernel, on one device or several
//   MOCK_CALLS_BLAS each kernel also calls the dgemm_ that the program would
//   MOCK_NEVER_WAITS it says so of its calls
//   MOCK_OWN_PINNED it registers no memory
//   MOCK_PEERS      the devices copy from each other, over a link of this name
//   MOCK_FAILING    the one device that MOCK_FAIL_AT applies to
//   MOCK_MESSAGE    what it says when it fails
//   MOCK_WRONG      how it spoils its results, with no sign of failure; see wrong_answers.hpp
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <functional>
#include <shunt/kernel_copy.hpp>
#include <shunt/plugin_kit.hpp>
#include <thread>
#include <utility>

#include "wrong_answers.hpp"

extern "C" const shunt_plugin* shunt_cpu_entry(const shunt_host* host);

namespace shunt::test {
namespace {

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

void write_to_journal(const char* line, const char* variable = "MOCK_JOURNAL") {
  if (const char* file = std::getenv(variable)) std::ofstream(file, std::ios::app) << line << "\n";
}

void meet_the_others() {
  static std::array<std::atomic<int>, 8> arrivals_by_count{};
  const int count = std::stoi(setting("MOCK_MEETING", "0"));
  if (count == 0) return;
  std::atomic<int>& arrivals = arrivals_by_count.at(static_cast<size_t>(count));
  const int complete = (arrivals++ / count * count) + count;
  for (int waits = 0; arrivals < complete; ++waits) {
    if (waits == 30'000) throw plugin::Failure(SHUNT_FAILED, "no other device came");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void call_the_programs_blas() {
  const int n = 200;
  const double one = 1;
  std::vector<double> a(size_t{n} * n);
  std::vector<double> c(a);
  using Any = const void*;
  using Gemm = void(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, void*, Any);
  reinterpret_cast<Gemm*>(dlvsym(RTLD_DEFAULT, "dgemm_", "SHUNT"))("N", "N", &n, &n, &n, &one, a.data(), &n,
                                                                   a.data(), &n, &one, c.data(), &n);
}

std::vector<std::string> abilities() {
  std::vector<std::string> all;
  std::istringstream list(setting("MOCK_DEVICES", "all"));
  for (std::string each; std::getline(list, each, ',');) all.push_back(each);
  return all;
}

/// Commands that have been queued, and how many of them have run.
struct Backlog {
  void run_until(size_t count) {
    for (; done < count; ++done) {
      const std::function<void()> command = std::move(commands.front());
      commands.pop_front();
      command();
    }
  }

  std::deque<std::function<void()>> commands;
  size_t done = 0;
};

struct Mark {
  std::shared_ptr<Backlog> backlog;
  size_t count = 0;

  void reach() const {
    if (backlog) backlog->run_until(count);
  }
};

struct LazyEvent : plugin::Event {
  bool done() override {
    mark.reach();
    return true;
  }
  Mark mark;
};

/// The largest buffer, the largest extent and the alignment.
std::array<uint64_t, 3> limits() {
  std::array<uint64_t, 3> all{};
  std::istringstream(setting("MOCK_LIMITS", "")) >> all[0] >> all[1] >> all[2];
  return all;
}

void check_limits(const shunt_kernel& kernel) {
  const auto [unused, largest_extent, alignment] = limits();
  for (int i = 0; kernel.program == nullptr && i < kernel.input_count + kernel.output_count; ++i) {
    const shunt_tensor& tensor =
        i < kernel.input_count ? kernel.inputs[i] : kernel.outputs[i - kernel.input_count];
    if (largest_extent != 0 && std::cmp_greater(std::max(tensor.shape[0], tensor.shape[1]), largest_extent))
      throw plugin::Failure(SHUNT_FAILED, "an extent is too large");
    for (const int64_t elements : {tensor.offset, tensor.shape[1] > 1 ? tensor.strides[1] : 0}) {
      if (alignment != 0 &&
          static_cast<uint64_t>(elements) * shunt_dtype_bytes(tensor.dtype) % alignment != 0)
        throw plugin::Failure(SHUNT_FAILED, "a matrix is not aligned");
    }
  }
}

std::atomic<int> open_devices = 0;
std::atomic<bool> has_driver_ended = false;

class MockDevice : public plugin::HostDevice {
 public:
  MockDevice(const shunt_host& host, int index, std::string abilities)
      : cpu_(*shunt_cpu_entry(&host)), abilities_(std::move(abilities)) {
    if (open_devices > 0 && std::getenv("MOCK_EXCLUSIVE") != nullptr) throw std::runtime_error("it is busy");
    ++open_devices;
    if (const char* only = std::getenv("MOCK_FAILING"); only != nullptr && std::stoi(only) != index)
      fail_at_ = 0;
    shunt_message message;
    cpu_.open(0, &cpu_device_, &message);
  }
  ~MockDevice() override {
    cpu_.close(cpu_device_);
    --open_devices;
  }

  void count_command() {
    if (has_driver_ended) throw plugin::Failure(SHUNT_FAILED, "the driver has ended");
    if (fail_at_ > 0 && ++commands_ >= fail_at_)
      throw plugin::Failure(failure_, setting("MOCK_MESSAGE", "the mock was told to fail"));
  }

  bool supports(const shunt_kernel& kernel) override {
    if (abilities_ == "all") return cpu_.supports(cpu_device_, &kernel) != 0;
    return abilities_.find(kernel.operation) != std::string::npos;
  }

  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) override {
    if (kernel.program == nullptr || compiled_) return SHUNT_READY;
    if (!may_be_slow) return SHUNT_NOT_READY;
    count_command();
    compiled_ = true;
    return SHUNT_JUST_COMPILED;
  }

  shunt_buffer* allocate(size_t bytes) override {
    count_command();
    if (limits()[0] != 0 && bytes > limits()[0]) throw plugin::Failure(SHUNT_FAILED, "a buffer is too large");
    if (static_cast<double>(bytes) > std::stod(setting("MOCK_ROOM", "inf"))) throw std::bad_alloc();
    return static_cast<shunt_buffer*>(std::memset(HostDevice::allocate(bytes), 0xFF, bytes));
  }

  bool register_pinned(void* /*memory*/, size_t /*bytes*/) override {
    return std::getenv("MOCK_OWN_PINNED") == nullptr;
  }

  std::shared_ptr<void> export_copy(shunt_buffer* buffer, size_t bytes) override {
    return {std::memcpy(::operator new(bytes), buffer, bytes),
            [](void* unused) { ::operator delete(unused); }};
  }
  void import_copy(const void* address, shunt_buffer* buffer, size_t bytes) override {
    count_command();
    std::memcpy(buffer, address, bytes);
  }

  void run(const shunt_kernel& kernel) override {
    check_limits(kernel);
    std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(setting("MOCK_KERNEL_MS", "0"))));
    if (!has_run_.exchange(true) || std::getenv("MOCK_KERNELS_MEET") != nullptr) meet_the_others();
    const std::string flaw = setting("MOCK_WRONG", "");
    if (flaw == "idle") return;
    if (std::getenv("MOCK_CALLS_BLAS") != nullptr) call_the_programs_blas();
    shunt_message message;
    shunt_queue* queue = nullptr;
    cpu_.create_queue(cpu_device_, &queue, &message);
    const shunt_status status = cpu_.launch(queue, &kernel, &message);
    cpu_.destroy_queue(queue);
    if (status != SHUNT_OK) throw plugin::Failure(status, message.text);
    if (!flaw.empty()) spoil_spectral_result(kernel, flaw);
  }

  std::unique_ptr<plugin::Queue> create_queue() override {
    return std::make_unique<LazyQueue>(*this, HostDevice::create_queue());
  }
  std::unique_ptr<plugin::Event> create_event() override { return std::make_unique<LazyEvent>(); }

 private:
  class LazyQueue : public plugin::Queue {
   public:
    LazyQueue(MockDevice& device, std::unique_ptr<plugin::Queue> blocking)
        : device_(device), blocking_(std::move(blocking)) {}
    ~LazyQueue() override { backlog_->commands.clear(); }

    void upload(const shunt_copy& copy) override {
      add([this, copy] { blocking_->upload(copy); });
    }
    void download(const shunt_copy& copy) override {
      add([this, copy] { blocking_->download(copy); });
    }
    void copy_from_peer(const shunt_peer_copy& copy) override {
      if (std::getenv("MOCK_PEERS") == nullptr) throw plugin::Failure(SHUNT_FAILED, "the mock has no peers");
      add([this, copy] { blocking_->copy_from_peer(copy); });
    }
    void launch(const shunt_kernel& kernel) override {
      if (setting("MOCK_REFUSES", "") == kernel.operation)
        throw plugin::Failure(SHUNT_BAD_KERNEL, "the mock refuses it");
      add([this, kept = std::make_shared<plugin::KernelCopy>(kernel)] { blocking_->launch(kept->get()); });
    }
    void record(plugin::Event& event) override {
      static_cast<LazyEvent&>(event).mark = {backlog_, backlog_->done + backlog_->commands.size()};
    }
    void wait(plugin::Event& event) override {
      add([mark = static_cast<LazyEvent&>(event).mark] { mark.reach(); });
    }

   private:
    void add(std::function<void()> command) {
      device_.count_command();
      backlog_->commands.push_back(std::move(command));
    }

    MockDevice& device_;
    std::unique_ptr<plugin::Queue> blocking_;
    std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();
  };

  const shunt_plugin& cpu_;
  shunt_device* cpu_device_ = nullptr;
  std::string abilities_;
  int fail_at_ = std::stoi(setting("MOCK_FAIL_AT", "0"));
  shunt_status failure_ = std::stoi(setting("MOCK_FAILURE", "1"));
  std::atomic<int> commands_ = 0;
  std::atomic<bool> compiled_ = false;
  std::atomic<bool> has_run_ = false;
};

class MockBackend : public plugin::Backend {
 public:
  explicit MockBackend(const shunt_host& host) : host_(host) {}

  int32_t program_version() override { return std::stoi(setting("MOCK_VERSION", "1")); }
  int32_t dlpack_type() override { return 12; }  // kDLExtDev
  std::string fingerprint() override { return plugin::setting_line("MOCK_DEVICES"); }
  void begin_range(const char* name) noexcept override { write_to_journal(name, "MOCK_RANGES"); }
  void end_range() noexcept override { write_to_journal("end", "MOCK_RANGES"); }

  int count_devices() override {
    write_to_journal("starting");
    std::signal(SIGUSR2, [](int) { _exit(99); });  // as drivers that embed LLVM do
    std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(setting("MOCK_START_MS", "0"))));
    if (std::getenv("MOCK_NO_DRIVER") != nullptr)
      throw plugin::Failure(SHUNT_FAILED, "the mock has no driver");
    if (std::getenv("MOCK_EXITS") != nullptr) std::atexit([] { has_driver_ended = true; });
    return static_cast<int>(abilities().size());
  }

  void describe(int /*index*/, shunt_device_info& info) override {
    plugin::write_text(info.name, "Mock \"one\" \xFF");  // text that JSON must escape, and cannot hold
    info.memory_bytes = size_t{1} << 30;
    info.compute_units = 1;
    info.flags = SHUNT_DEVICE_FLOAT64;
    if (std::getenv("MOCK_NEVER_WAITS") != nullptr) info.flags |= SHUNT_DEVICE_NEVER_WAITS;
    std::tie(info.largest_buffer_bytes, info.largest_extent, info.alignment_bytes) = std::tuple_cat(limits());
  }

  void describe_link(int /*from*/, int /*to*/, shunt_link_info& info) override {
    plugin::write_text(info.kind, setting("MOCK_PEERS", ""));
    info.has_peer_access = info.kind[0] != '\0' ? 1 : 0;
  }

  std::unique_ptr<plugin::Device> open(int index) override {
    write_to_journal("open");
    return std::make_unique<MockDevice>(host_, index, abilities().at(static_cast<size_t>(index)));
  }

 private:
  const shunt_host& host_;
};

}  // namespace
}  // namespace shunt::test

const shunt_plugin* shunt_plugin_entry(const shunt_host* host) {
  return shunt::plugin::table_for<shunt::test::MockBackend>(host, "mock", "1");
}
