// Brings two operations, and a device that computes on the host.
//
//   affine(x, y; scale, offset = 0, cost = 2) -> scale * x + offset in float64, and the int64 sum of y, which
//   is
//     uint8. `cost` is the flops that it claims for each element. The device takes no negative scale.
//   faulty(x; fault) -> whatever `fault` says. The device never takes it.
//
//   TOY_NAME       the plugin's name
//   TOY_NO_DRIVER  its fingerprint fails
#include <cmath>
#include <shunt/plugin_kit.hpp>

namespace shunt::test {
namespace {

int64_t elements_of(const shunt_tensor& tensor) {
  return tensor.rank == 0 ? 1 : tensor.shape[0] * tensor.strides[0];
}

template <class T>
T* first_of(const shunt_tensor& tensor) {
  return reinterpret_cast<T*>(tensor.buffer) + tensor.offset;
}

shunt_status complain(shunt_message* message, const char* text) {
  plugin::write_text(message->text, text);
  return SHUNT_FAILED;
}

shunt_status run_affine(const shunt_kernel* kernel, shunt_message* /*message*/) {
  for (int64_t i = 0; i < elements_of(kernel->inputs[0]); ++i) {
    first_of<double>(kernel->outputs[0])[i] =
        (kernel->scalars[0].real * first_of<double>(kernel->inputs[0])[i]) +
        static_cast<double>(kernel->scalars[1].integer);
  }
  int64_t& sum = *first_of<int64_t>(kernel->outputs[1]) = 0;
  for (int64_t i = 0; i < elements_of(kernel->inputs[1]); ++i) sum += first_of<uint8_t>(kernel->inputs[1])[i];
  return SHUNT_OK;
}

constexpr shunt_attribute affine_attributes[]{
    {"scale", 1, 1, {.real = 1}}, {"offset"}, {"cost", 1, 0, {.real = 2}}};
constexpr shunt_operation affine{
    sizeof affine,
    "affine",
    2,
    2,
    affine_attributes,
    3,
    [](const shunt_kernel* kernel, shunt_tensor* outputs, shunt_message* message) -> shunt_status {
      if (kernel->inputs[0].dtype != SHUNT_FLOAT64 || kernel->inputs[1].dtype != SHUNT_UINT8)
        return complain(message, "needs float64 and uint8");
      outputs[0] = kernel->inputs[0];
      outputs[1] = {.dtype = SHUNT_INT64, .rank = 0};
      return SHUNT_OK;
    },
    [](const shunt_kernel* kernel) {
      return kernel->scalars[2].real * static_cast<double>(elements_of(kernel->outputs[0]));
    },
    [](int32_t variant, int64_t elements, shunt_tensor* inputs, shunt_scalar* /*scalars*/) -> int32_t {
      inputs[0] = {.dtype = SHUNT_FLOAT64, .rank = 1, .shape = {elements}};
      inputs[1] = {.dtype = SHUNT_UINT8, .rank = 0};
      return variant == 0 ? 1 : 0;
    },
    run_affine};

constexpr shunt_tensor faulty_outputs[]{{.dtype = SHUNT_INT8, .rank = 1, .shape = {2}},
                                        {.dtype = 99},
                                        {.rank = SHUNT_MAX_RANK + 1},
                                        {.rank = 1, .shape = {-3}},
                                        {.rank = 2, .shape = {4, 0}},
                                        {.rank = 2, .shape = {INT64_MAX, 2}}};
constexpr shunt_attribute fault{"fault"};
constexpr shunt_operation faulty{
    sizeof faulty, "faulty", 1, 1, &fault, 1,
    [](const shunt_kernel* kernel, shunt_tensor* outputs, shunt_message* /*message*/) -> shunt_status {
      const int64_t which = kernel->scalars[0].integer;
      if (which < std::ssize(faulty_outputs)) outputs[0] = faulty_outputs[which];
      return SHUNT_OK;
    },
    [](const shunt_kernel* /*kernel*/) -> double { return NAN; },
    // Its variants never end. The first cannot be run, and the rest describe nothing.
    [](int32_t variant, int64_t /*elements*/, shunt_tensor* inputs, shunt_scalar* /*scalars*/) -> int32_t {
      if (variant == 0) inputs[0] = faulty_outputs[0];
      return 1;
    },
    [](const shunt_kernel* /*kernel*/, shunt_message* message) {
      return complain(message, "it never works");
    }};

class ToyDevice : public plugin::HostDevice {
 public:
  bool supports(const shunt_kernel& kernel) override {
    return plugin::is_operation(kernel, affine.name) && kernel.scalars[0].real >= 0;
  }
  void run(const shunt_kernel& kernel) override {
    if (!supports(kernel)) throw plugin::Failure(SHUNT_BAD_KERNEL, "it did not ask for this");
    run_affine(&kernel, nullptr);
  }
};

class ToyBackend : public plugin::Backend {
 public:
  std::string fingerprint() override {
    if (std::getenv("TOY_NO_DRIVER") != nullptr) throw plugin::Failure(SHUNT_FAILED, "the toy has no driver");
    return "";
  }
  int count_devices() override { return 1; }
  void describe(int /*index*/, shunt_device_info& info) override { info.memory_bytes = 16 << 20; }
  std::unique_ptr<plugin::Device> open(int /*index*/) override { return std::make_unique<ToyDevice>(); }
  std::span<const shunt_operation* const> operations() override {
    static constexpr const shunt_operation* all[]{&affine, &faulty};
    return all;
  }
};

}  // namespace
}  // namespace shunt::test

const shunt_plugin* shunt_plugin_entry(const shunt_host* host) {
  const char* given = std::getenv("TOY_NAME");
  static const std::string name = given != nullptr ? given : "toy";
  return shunt::plugin::table_for<shunt::test::ToyBackend>(host, name.c_str(), "1");
}
