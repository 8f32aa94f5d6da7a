#include "frontends/blas/original.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <filesystem>
#include <shunt/plugin_kit.hpp>
#include <shunt/routines.hpp>

#include "core/operations/operations.hpp"
#include "core/types/dtype.hpp"
#include "frontends/blas/lowering.hpp"
#include "frontends/blas/validity.hpp"
#include "runtime/os/files.hpp"

namespace shunt::blas {
namespace {

thread_local CallInProgress* in_progress = nullptr;

class OriginalDevice : public plugin::HostDevice {
 public:
  bool supports(const shunt_kernel& /*kernel*/) override { return true; }
  void run(const shunt_kernel& kernel) override { in_progress->run(kernel); }
};

class OriginalBackend : public plugin::Backend {
 public:
  std::string fingerprint() override { return ""; }
  int count_devices() override { return 1; }
  void describe(int /*index*/, shunt_device_info& info) override {
    plugin::write_text(info.name, "the program's BLAS");
  }
  std::unique_ptr<plugin::Device> open(int /*index*/) override { return std::make_unique<OriginalDevice>(); }
};

const char* library_of(const void* function) {
  Dl_info found{};
  return function != nullptr && dladdr(function, &found) != 0 && found.dli_fname != nullptr ? found.dli_fname
                                                                                            : "";
}

// Debian switches libraries by changing a link.
std::string identity_of_file(const char* path) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  return fmt::format("{} {} {}\n", fs::canonical(path, unknown).string(), fs::file_size(path, unknown),
                     fs::last_write_time(path, unknown).time_since_epoch().count());
}

/// libblastrampoline only jumps to whichever library the program has chosen.
const void* blas_under(const Original& original) {
  using Forward = const void*(const char* name, int32_t integer_bits, int32_t f2c);
  if (auto* forward = reinterpret_cast<Forward*>(routine_beside(original.function, "lbt_get_forward")))
    return forward("dscal_", original.has_wide_integers ? 64 : 32, 0);
  return routine_beside(original.function, "dscal_");
}

/// All that the routine's speed is known to depend on.
std::string identity_of(const Original& original, const DeviceFacts& cpu) {
  // A LAPACK is as fast as the BLAS under it.
  std::string text = fmt::format("{}\n{}, {} cores\n", SHUNT_VERSION, cpu.name, cpu.compute_units) +
                     identity_of_file(library_of(original.function)) +
                     identity_of_file(library_of(blas_under(original)));
  for (const char* variable :
       {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENBLAS_CORETYPE", "GOTO_NUM_THREADS", "MKL_NUM_THREADS",
        "MKL_THREADING_LAYER", "BLIS_NUM_THREADS", "FLEXIBLAS"}) {
    text += plugin::setting_line(variable);
  }
  return text;
}

/// The call that computes a part of what `whole` does: the host's share, or what a failed device has left.
Call part_of(const Routine& routine, const Call& whole, const plugin::Level3& tile) {
  using enum plugin::Level3::Family;
  Call part = whole;
  const bool is_rank_k = tile.family == syrk || tile.family == syr2k;
  part.sizes[0] = tile.m;
  part.sizes[1] = is_rank_k ? tile.k : tile.n;
  part.beta[0] = tile.beta.real();
  part.beta[1] = tile.beta.imag();
  part.matrices[0] = {tile.a.data(), tile.a.leading};
  part.matrices[1] = {tile.b.data(), tile.b.leading};
  part.matrices[routine.matrix_count - 1] = {tile.c.data(), tile.c.leading};
  return part;
}

bool is_all_of(const Routine& routine, const Call& call, const shunt_tensor& output) {
  const int last = routine.matrix_count - 1;
  const auto [rows, columns] = shape_of(routine.id, call, last);
  return output.shape[0] == rows && output.shape[1] == columns &&
         plugin::Matrix(output).data() == call.matrices[last].data;
}

}  // namespace

void* routine_beside(const void* address, const std::string& name) {
  void* found = nullptr;
  if (void* handle = dlopen(library_of(address), RTLD_LAZY | RTLD_NOLOAD)) {
    for (const std::string& spelling : {name, name + "64_", "scipy_" + name, "scipy_" + name + "64_"})
      found = found != nullptr ? found : dlsym(handle, spelling.c_str());
    dlclose(handle);
  }
  dlerror();
  return found;
}

std::unique_ptr<Device> make_original_device(const Original& original, bool for_less, Inventory& inventory) {
  const Plugin plugin(plugin::table_for<OriginalBackend>(nullptr, "original", SHUNT_VERSION));
  auto device = std::make_unique<Device>(plugin, 0, plugin.name(), Device::Memory::host);
  device->start(0, {});

  const auto dtype = static_cast<DType>(original.dtype);
  auto scale = std::make_shared<DeviceProfile>();
  // An ordinary CPU's, so that a small factorisation is expected to be less efficient than a large one.
  scale->rates[{gemm_operation.name, real_type_of(dtype)}].observe(200e9, 1);
  scale->memory_bytes_per_second = 50e9;
  scale->routines.emplace(operation_for(original.routine->id).name, dtype);
  device->set_profile(std::move(scale));

  inventory.platforms();  // which describes the CPU
  constexpr Seconds a_month = 30 * 24 * 3600;
  device->history().distrust_model();
  device->history().keep_in(inventory.cache_dir(),
                            fmt::format("original-{}{}-{}", original.routine->name, for_less ? "-less" : "",
                                        digest_of(identity_of(original, inventory.cpu().facts()))),
                            a_month);
  return device;
}

bool has_tuned_blas(const Original& original) {
  // These have paths without blocks, or hand their calls on to a library that may.
  for (const char* name : {"MKL_Get_Version", "armplversion", "nvpl_blas_get_version",
                           "flexiblas_get_version", "lbt_get_config"}) {
    if (routine_beside(original.function, name) != nullptr) return true;
  }
  // Some others export no name to be known by. But they add up a long inner axis in blocks that fit a cache.
  // Plain loops add one term after the other, and so round away every one of these after the first.
  const int64_t side = 48;  // a smaller product may take a short cut
  const int64_t depth = 2048;
  const double one = 1;
  const double zero = 0;
  std::vector<double> a(side * depth, 0x1p-28);
  std::fill_n(a.begin(), side, 1);
  std::vector<double> c(side * side);
  using Any = const void*;
  using Size = int64_t;
  using Fortran = void(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, void*, Any, size_t, size_t);
  using Cblas = void(int, int, int, Size, Size, Size, double, Any, Size, Any, Size, double, void*, Size);
  if (auto* fortran = reinterpret_cast<Fortran*>(routine_beside(original.function, "dgemm_"))) {
    fortran("N", "T", &side, &side, &depth, &one, a.data(), &side, a.data(), &side, &zero, c.data(), &side, 1,
            1);
  } else if (auto* in_c = reinterpret_cast<Cblas*>(routine_beside(original.function, "cblas_dgemm"))) {
    in_c(cblas::column_major, cblas::not_transposed, cblas::transposed, side, side, depth, 1, a.data(), side,
         a.data(), side, 0, c.data(), side);
  }
  return c[0] != 1;
}

CallInProgress::CallInProgress(const Original& original, const Call& call, const Word* words)
    : original_(original), call_(call), words_(words) {
  std::feholdexcept(&environment_);
  in_progress = this;
}

CallInProgress::~CallInProgress() {
  std::fesetenv(&environment_);
  std::feraiseexcept(raised_);
}

void CallInProgress::run(const shunt_kernel& kernel) {
  const Routine& routine = *original_.routine;
  std::feclearexcept(FE_ALL_EXCEPT);
  if (!routine.runs_as_blas() || is_all_of(routine, call_, kernel.outputs[0])) {
    original_.forward(words_);  // as it came, for the same bits as without shunt
  } else {
    make_call(original_, part_of(routine, call_, plugin::Level3(kernel)));
  }
  raised_ |= std::fetestexcept(FE_ALL_EXCEPT);
}

}  // namespace shunt::blas
