#pragma once

#include <concepts>
#include <utility>

namespace shunt {

template <class Signature>
class FunctionRef;

/// A parameter that takes any callable without allocating. It must not outlive the callable.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <std::invocable<Parameters...> Callable>
  FunctionRef(const Callable& callable)
      : callable_(static_cast<const void*>(&callable)),
        call_([](const void* its, Parameters... arguments) -> Result {
          return (*static_cast<const Callable*>(its))(std::forward<Parameters>(arguments)...);
        }) {}

  Result operator()(Parameters... arguments) const {
    return call_(callable_, std::forward<Parameters>(arguments)...);
  }

 private:
  const void* callable_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace shunt
