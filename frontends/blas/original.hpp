#pragma once

#include <cfenv>
#include <memory>

#include "frontends/blas/call.hpp"
#include "runtime/inventory/inventory.hpp"

namespace shunt::blas {

/// In the library of that address or one that it depends on, under any spelling. Null if there is none.
void* routine_beside(const void* address, const std::string& name);

/// A running device named `original`, whose one kernel is this routine. Its profile is only a scale: all that
/// is known of its speed is in its performance history, which is kept for each library. Calls that ask for
/// less (see call.hpp) have their own.
std::unique_ptr<Device> make_original_device(const Original& original, bool for_less, Inventory& inventory);

/// Whether the BLAS under this routine is a tuned one, as opposed to plain loops like the reference BLAS's.
/// No timing goes into the answer, so it is the same on a busy machine.
bool has_tuned_blas(const Original& original);

/// While it lasts, this thread's kernels on such a device are this call or parts of it. The caller then sees
/// the floating-point flags that its own routine raised, and none of shunt's.
class CallInProgress {
 public:
  CallInProgress(const Original& original, const Call& call, const Word* words);
  CallInProgress(const CallInProgress&) = delete;
  CallInProgress& operator=(const CallInProgress&) = delete;
  ~CallInProgress();

  void run(const shunt_kernel& kernel);
  /// For arithmetic that shunt has done in the routine's place.
  void add_flags(int flags) { raised_ |= flags; }

 private:
  const Original& original_;
  const Call& call_;
  const Word* words_;
  std::fenv_t environment_{};
  int raised_ = 0;
};

}  // namespace shunt::blas
