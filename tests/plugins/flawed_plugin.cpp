// A device for `shunt check` to find fault with. It computes with the CPU backend, and adds the batched
// solvers and an operation of its own. A command runs only when an event that needs it is polled, so each
// fault shows every time. With no options it is sound.
//
//   flawed.fault   what it does wrong; the names are in the calls of `has`
//   flawed.kind    "fixed" for float32 gemm alone, within tight limits that it insists on; "idle" for nothing
//   FLAWED_LOAD    "crash" or "hang", while the library is loaded
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <deque>
#include <functional>
#include <map>
#include <shunt/kernel_copy.hpp>
#include <shunt/plugin_kit.hpp>
#include <shunt/programs.hpp>

#include "flawed_operations.hpp"

extern "C" const shunt_plugin* shunt_cpu_entry(const shunt_host* host);

namespace shunt::test {
namespace {

constexpr size_t memory_bytes = size_t{64} << 20;
constexpr int64_t fixed_extent = 24;
constexpr size_t fixed_alignment = 64;
constexpr size_t fixed_buffer_bytes = 3000;

std::string fault;
std::string kind;

bool has(std::string_view name) { return fault == name; }

void misbehave(bool crashes, bool hangs) {
  if (crashes) std::raise(SIGSEGV);
  while (hangs) pause();  // NOLINT(bugprone-infinite-loop)
}

void insist(bool holds, const char* rule) {
  if (!holds) throw plugin::Failure(SHUNT_FAILED, rule);
}

void check_limits(const shunt_kernel& kernel) {
  for (const shunt_tensor& x : {kernel.inputs[0], kernel.inputs[1], kernel.outputs[0]}) {
    insist(std::max(x.shape[0], x.shape[1]) <= fixed_extent, "a matrix is too long");
    insist((x.offset | (x.shape[1] > 1 ? x.strides[1] : 0)) * sizeof(float) % fixed_alignment == 0,
           "a column is not aligned");
  }
}

/// Changes the first element of the result, or makes nothing of a failure.
void spoil(const shunt_kernel& kernel) {
  const shunt_tensor& last = plugin::outputs_of(kernel).back();
  const bool has_info = kernel.program == nullptr && kernel.output_count > 1 && last.shape[0] == 1 &&
                        !plugin::is_operation(kernel, SHUNT_OPERATION_TOPK);
  if (has_info) std::memset(address_of(last, 0), 0, shunt_dtype_bytes(last.dtype));
  const shunt_tensor& x = kernel.outputs[has_info ? kernel.output_count - 2 : 0];
  // In every type, the bit below the sign is far more than any tolerance.
  const size_t bytes = shunt_dtype_bytes(x.dtype);
  *(address_of(x, 0) + bytes - 1) ^= std::byte{0x40};
}

void stray(const shunt_kernel& kernel) {
  const shunt_tensor& c = kernel.outputs[0];
  const auto at = [](const shunt_tensor& x, int64_t ahead) -> float& {
    return *reinterpret_cast<float*>(address_of(x, ahead));
  };
  if (has("slightly_wrong")) at(c, 0) += 1e-3F;
  if (has("write_past_the_end")) at(c, ((c.shape[1] - 1) * c.strides[1]) + c.shape[0]) = 0;
  if (has("write_between_columns") && c.shape[1] > 1 && c.strides[1] > c.shape[0]) at(c, c.shape[0]) = 0;
  if (has("write_to_an_input")) at(kernel.inputs[0], 0) = 0;
}

/// A long reduction loses its last term, or its last row of them.
shunt_program cut_short(shunt_program program) {
  const int first_reduced = program.rank - program.reduced_rank;
  if (plugin::elements_of(program, first_reduced, program.rank) > 4096) --program.shape[first_reduced];
  return program;
}

/// Commands that have been queued, and how many of them have run.
struct Backlog {
  void run_until(size_t count) {
    for (; done < count && !commands.empty(); ++done) {
      const std::function<void()> command = std::move(commands.front());
      commands.pop_front();
      command();
    }
  }

  std::deque<std::function<void()>> commands;
  size_t done = 0;
};

struct Event : plugin::Event {
  bool done() override {
    if (backlog) backlog->run_until(has("early_event") && count > 0 ? count - 1 : count);
    return !has("silent_event");
  }

  std::shared_ptr<Backlog> backlog;
  size_t count = 0;
};

class Device : public plugin::HostDevice {
 public:
  bool register_pinned(void* /*memory*/, size_t /*bytes*/) override {
    insist(!has("cannot_register"), "the pages are not its own");
    return true;
  }

  explicit Device(const shunt_plugin& cpu) : cpu_(cpu) {
    shunt_message message;
    cpu_.open(0, &cpu_device_, &message);
    cpu_.create_queue(cpu_device_, &cpu_queue_, &message);
  }
  ~Device() override {
    misbehave(has("crash_in_close"), false);
    cpu_.destroy_queue(cpu_queue_);
    cpu_.close(cpu_device_);
  }

  bool supports(const shunt_kernel& kernel) override {
    if (has("claims_anything")) return true;
    if (kind == "fixed")
      return plugin::is_operation(kernel, "gemm") && kernel.outputs[0].dtype == SHUNT_FLOAT32;
    return kind != "idle" && (runner_for(kernel) != nullptr || cpu_.supports(cpu_device_, &kernel) != 0);
  }

  shunt_buffer* allocate(size_t bytes) override {
    insist(kind != "fixed" || bytes <= fixed_buffer_bytes, "a buffer is too large");
    if (bytes > (kind == "fixed" ? fixed_buffer_bytes * 64 : memory_bytes) - bytes_in_use_) {
      insist(!has("fatal_refusal"), "no room");
      throw std::bad_alloc();
    }
    bytes_in_use_ += bytes;
    return sizes_.emplace(HostDevice::allocate(bytes), bytes).first->first;
  }

  void release(shunt_buffer* buffer) noexcept override {
    const size_t bytes = sizes_.extract(buffer).mapped();
    if (!has("leak_device_memory")) bytes_in_use_ -= bytes;
    if (!has("leak")) HostDevice::release(buffer);
  }

  void run(const shunt_kernel& kernel) override {
    if (kind == "fixed") check_limits(kernel);
    if (const Runner own = runner_for(kernel)) {
      own(kernel);
    } else if (has("declines")) {
      *reinterpret_cast<int32_t*>(address_of(plugin::outputs_of(kernel).back(), 0)) = 1;
    } else if (shunt_message message; cpu_.launch(cpu_queue_, &kernel, &message) != SHUNT_OK) {
      throw plugin::Failure(SHUNT_FAILED, message.text);
    }
    if (has("wrong_result")) spoil(kernel);
    if (kind == "fixed") stray(kernel);
  }

  std::unique_ptr<plugin::Queue> create_queue() override { return std::make_unique<Queue>(*this); }

  std::unique_ptr<plugin::Event> create_event() override {
    if (has("leak_events")) kept_events_.push_back(std::make_unique<Event>());
    return std::make_unique<Event>();
  }

 private:
  class Queue : public plugin::Queue {
   public:
    explicit Queue(Device& device) : device_(device), blocking_(device.HostDevice::create_queue()) {}
    ~Queue() override { backlog_->commands.clear(); }

    void upload(const shunt_copy& given) override {
      shunt_copy copy = given;
      if (has("ignores_pitch")) copy.host_pitch = copy.row_bytes;
      backlog_->commands.emplace_back([this, copy] { blocking_->upload(copy); });
    }
    void download(const shunt_copy& copy) override {
      backlog_->commands.emplace_back([this, copy] { blocking_->download(copy); });
    }
    void launch(const shunt_kernel& kernel) override {
      misbehave(has("crash"), has("hang"));
      if (has("exit")) std::exit(0);
      if (has("chatter")) std::puts("not JSON");
      insist(!has("fails"), "\033[2J\"red\"\n\x9B\xFF");
      if (!device_.supports(kernel) || plugin::is_operation(kernel, "no_such_operation")) {
        if (has("launches_anything")) return;
        throw plugin::Failure(SHUNT_BAD_KERNEL, "it has no such kernel");
      }
      const auto kept = std::make_shared<plugin::KernelCopy>(kernel);
      backlog_->commands.emplace_back([this, kept, scalars = kernel.scalars] {
        shunt_kernel late = kept->get();
        if (has("keeps_scalars")) late.scalars = scalars;
        shunt_program program{};
        if (has("stops_early") && late.program != nullptr)
          late.program = &(program = cut_short(*late.program));
        blocking_->launch(late);
      });
    }
    void record(plugin::Event& event) override {
      static_cast<Event&>(event).backlog = backlog_;
      static_cast<Event&>(event).count = backlog_->done + backlog_->commands.size();
    }
    void wait(plugin::Event& event) override {
      const Event& now = static_cast<Event&>(event);
      if (has("ignores_waits")) return;
      backlog_->commands.emplace_back([other = now.backlog, count = now.count] { other->run_until(count); });
    }

   private:
    Device& device_;
    std::unique_ptr<plugin::Queue> blocking_;
    std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();
  };

  const shunt_plugin& cpu_;
  shunt_device* cpu_device_ = nullptr;
  shunt_queue* cpu_queue_ = nullptr;
  std::map<shunt_buffer*, size_t> sizes_;
  size_t bytes_in_use_ = 0;
  std::vector<std::unique_ptr<Event>> kept_events_;
};

class Backend : public plugin::Backend {
 public:
  explicit Backend(const shunt_host& host) : cpu_(*shunt_cpu_entry(&host)) {
    const std::string when_loaded = plugin::setting_line("FLAWED_LOAD");
    misbehave(when_loaded.ends_with("crash\n"), when_loaded.ends_with("hang\n"));
  }

  void set_option(std::string_view name, std::string_view value) override {
    insist(name == "fault" || name == "kind", "it takes fault and kind");
    (name == "fault" ? fault : kind) = value;
  }

  int32_t program_version() override { return cpu_.program_version; }
  std::span<const shunt_operation* const> operations() override { return own_operations(); }
  std::string fingerprint() override { return "flawed"; }

  int count_devices() override {
    misbehave(has("crash_in_start"), has("hang_in_start"));
    return has("ignores_index") ? 2 : 1;
  }

  void describe(int index, shunt_device_info& info) override {
    insist(index == 0 || has("ignores_index"), "there is no such device");
    plugin::write_text(info.name, "Flawed \033[1m\xFF");
    info.memory_bytes = memory_bytes;
    if (kind != "fixed") return;
    info.memory_bytes = fixed_buffer_bytes * 64;
    info.largest_buffer_bytes = fixed_buffer_bytes;
    info.largest_extent = fixed_extent;
    info.alignment_bytes = fixed_alignment;
  }

  std::unique_ptr<plugin::Device> open(int /*index*/) override { return std::make_unique<Device>(cpu_); }

 private:
  const shunt_plugin& cpu_;
};

}  // namespace
}  // namespace shunt::test

const shunt_plugin* shunt_plugin_entry(const shunt_host* host) {
  return shunt::plugin::table_for<shunt::test::Backend>(host, "flawed", "1");
}
