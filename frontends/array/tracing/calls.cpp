// A kernel has what one run of each body did to traced values. That is right only if plain C++ state does not
// depend on how often a body runs. So checks call the lambda with bodies skipped or repeated, and what they
// trace must agree with the kernel. They come first, while captured variables still have their first values.
#include <shunt/error.hpp>
#include <utility>

#include "frontends/array/tracing/checked_loops.hpp"
#include "frontends/array/tracing/trace.hpp"

namespace shunt::detail {
namespace {

class Calls {
 public:
  Calls(std::span<const Array> arrays, const std::function<void(Mapping&)>& lambda,
        std::span<std::byte> state)
      : arrays_(arrays), lambda_(lambda), state_(state), first_state_(state.begin(), state.end()) {}

  std::vector<Array> run() {
    Call first = attempt(Purpose::check);
    if (outline_.is_empty() && !first.trace->has_drawn()) {
      if (first.failure) std::rethrow_exception(first.failure);
      return first.trace->finish();
    }
    const std::vector<Call> checks = checks_from(std::move(first));
    const bool is_new = has_unchecked_rounds(lambda_.target_type(), outline_);
    const Call every_round = check_of_every_round(is_new);
    const bool needs_reference =
        std::ranges::any_of(checks, [](const Call& check) { return check.trace->has_drawn_an_array(); });
    const Call reference = needs_reference ? attempt(Purpose::reference) : Call{};
    const Call kernel = attempt(Purpose::kernel);
    if (kernel.failure) std::rethrow_exception(kernel.failure);
    const Call& whole = needs_reference ? reference : kernel;
    if ((every_round.trace && !agree({&every_round, 1}, whole)) ||
        (!agree(checks, whole) && !agree_with_types(checks.front(), whole))) {
      throw Error(
          "map: plain C++ state changes inside a range, While or when, or from one call of the lambda to the "
          "next: a number, a pointer, an Array, or vectors that are swapped. Only traced values can differ "
          "between rounds or elements. Make a number Traced, keep other state in std::array<Traced, N> or "
          "LocalArray, and change captured variables outside the lambda");
    }
    if (is_new) note_checked_rounds(lambda_.target_type(), outline_);
    return kernel.trace->finish();
  }

 private:
  struct Call {
    std::unique_ptr<Trace> trace;
    std::exception_ptr failure;
  };

  // If the mistake is the lambda's own, the kernel's call meets it too, and has the better message.
  Call attempt(Purpose purpose) {
    if (calls_++ > 0) std::ranges::copy(first_state_, state_.begin());
    Call call{std::make_unique<Trace>(arrays_, outline_, purpose)};
    try {
      call.trace->record(lambda_);
    } catch (const std::exception&) {
      call.failure = std::current_exception();
    }
    return call;
  }

  std::vector<Call> checks_from(Call first) {
    constexpr size_t most_checks = 1000;  // a lambda that makes more blocks in each call would never end
    std::vector<Call> checks;
    checks.push_back(std::move(first));
    while (!checks.back().failure && checks.size() < most_checks && outline_.advance())
      checks.push_back(attempt(Purpose::check));
    return checks;
  }

  // A plain counter may first matter in any round. The long check takes less than half the time of compiling
  // the kernel. The short one is for a lambda that has passed it, but may have captured other numbers since.
  Call check_of_every_round(bool is_long) {
    if (std::ranges::none_of(outline_.blocks(),
                             [](const Outline::Block& each) { return each.most_rounds > 1; }))
      return {};
    outline_.allow_steps(is_long ? 400'000 : 1000);
    return attempt(Purpose::every_round);
  }

  static bool agree(std::span<const Call> checks, const Call& whole) {
    return !whole.failure && std::ranges::all_of(checks, [&](const Call& check) {
      return !check.failure && !check.trace->blocks().passes_differ() &&
             check.trace->agrees_with(*whole.trace);
    });
  }

  // A skipped body gives no type to an unset variable, so the checks are made again with those that are now
  // known. By then a captured variable has changed for good, which only a repeat of the first check shows.
  bool agree_with_types(const Call& first, const Call& whole) {
    if (!outline_.has_types()) return false;
    Outline typed = std::exchange(outline_, {});
    if (!attempt(Purpose::check).trace->agrees_with(*first.trace)) return false;
    outline_ = std::move(typed);
    outline_.rewind();
    return agree(checks_from(attempt(Purpose::check)), whole);
  }

  std::span<const Array> arrays_;
  const std::function<void(Mapping&)>& lambda_;
  std::span<std::byte> state_;
  std::vector<std::byte> first_state_;
  Outline outline_;
  int calls_ = 0;
};

}  // namespace

std::vector<Array> trace_calls(std::span<const Array> arrays, const std::function<void(Mapping&)>& call,
                               std::span<std::byte> state) {
  return Calls(arrays, call, state).run();
}

}  // namespace shunt::detail
