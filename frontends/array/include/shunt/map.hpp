#pragma once

#include <array>
#include <functional>
#include <shunt/loops.hpp>
#include <tuple>

namespace shunt {

class Trace;

namespace detail {

/// The arguments and results of one call of a lambda.
class SHUNT_API Mapping {
 public:
  explicit Mapping(Trace& trace) : trace_(&trace) {}

  Traced argument(size_t index);
  void add_result(const Traced& value);
  void add_result(const LocalArray& values);

 private:
  Trace* trace_;
};

/// Each call finds `state` as the first did.
SHUNT_API std::vector<Array> trace_calls(std::span<const Array> arrays,
                                         const std::function<void(Mapping&)>& call,
                                         std::span<std::byte> state);

template <class Result>
concept OneResult = requires(Mapping& mapping, const Result& result) { mapping.add_result(result); };
template <class Result>
concept TupleOfResults = requires { std::tuple_size<Result>::value; };

template <class Result>
void add_results(Mapping& mapping, const Result& result) {
  if constexpr (OneResult<Result>) {
    mapping.add_result(result);
  } else if constexpr (TupleOfResults<Result>) {
    std::apply([&](const auto&... each) { (mapping.add_result(each), ...); }, result);
  } else {
    static_assert(std::ranges::range<Result>,
                  "shunt: the lambda of a map returns a traced value, a LocalArray, or a tuple, pair, array "
                  "or vector of those");
    for (const auto& each : result) mapping.add_result(each);
  }
}

template <class Result>
auto in_the_form_of(std::vector<Array> results) {
  if constexpr (OneResult<Result>) {
    return Array(results.front());
  } else if constexpr (TupleOfResults<Result>) {
    std::array<Array, std::tuple_size_v<Result>> arrays;
    std::ranges::move(results, arrays.begin());
    return arrays;
  } else {
    return results;
  }
}

template <class>
using ArgumentFor = Traced&;

/// What a mutable lambda holds, if copying bytes can restore that. A copy of the lambda would not do: that
/// may fail to compile, and an array may borrow from it.
template <class Body, class... Arguments>
std::span<std::byte> state_of(Body& body) {
  if constexpr (std::is_class_v<Body> && std::is_trivially_copyable_v<Body> && !std::is_empty_v<Body>) {
    if constexpr (!std::is_invocable_v<const Body&, Arguments...>)
      return std::as_writable_bytes(std::span(std::addressof(body), 1));
  }
  return {};
}

}  // namespace detail

/// Calls `body` with a Traced for each array, and gives what it returns for every element. The arrays
/// broadcast together. A body that loops, branches or draws is called several times, and must do the same
/// each time. See docs/loops.md.
///
/// A traced value gives an Array, and a LocalArray one with a further axis. A tuple, pair or std::array of
/// those gives a std::array of Arrays, and a vector a vector.
template <class Body, std::same_as<Array>... More>
auto map(Body&& body, const Array& first, const More&... more) {
  const std::array<Array, 1 + sizeof...(More)> arrays{first, more...};
  using Arguments = std::array<Traced, 1 + sizeof...(More)>;
  using Result = std::remove_cvref_t<decltype(std::apply(body, std::declval<Arguments&>()))>;
  static_assert(!std::is_void_v<Result>, "shunt: the lambda of a map must return its results");
  const auto call = [&](detail::Mapping& mapping) {
    Arguments arguments = [&]<size_t... Index>(std::index_sequence<Index...>) {
      return Arguments{mapping.argument(Index)...};
    }(std::make_index_sequence<1 + sizeof...(More)>{});
    detail::add_results(mapping, std::apply(body, arguments));
  };
  const std::span<std::byte> state =
      detail::state_of<std::remove_reference_t<Body>, Traced&, detail::ArgumentFor<More>...>(body);
  return detail::in_the_form_of<Result>(detail::trace_calls(arrays, call, state));
}

}  // namespace shunt
