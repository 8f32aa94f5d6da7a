// Waiting for shunt's work without holding up Python.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace shunt::python {

/// Runs the work without the GIL. If a signal's handler raises, this throws while the work goes on, so the
/// work owns all that it uses.
void wait_for(std::function<void()> work);
/// For work that must have ended when this has.
void wait_to_the_end(const std::function<void()>& work);

template <class Work>
auto result_of(Work work) {
  const auto result = std::make_shared<std::optional<decltype(work())>>();
  wait_for([result, work = std::move(work)]() mutable { result->emplace(work()); });
  return std::move(*result).value();  // NOLINT(bugprone-unchecked-optional-access): or it has thrown
}

/// The devices of this thread's `placement`. Empty if shunt chooses.
std::optional<std::string>& forced_devices();

/// Any thread may let go of the result. `release` is then called with the GIL, at the next chance.
std::shared_ptr<void> owner_that_calls(std::function<void()> release);
void release_what_is_due();

}  // namespace shunt::python
