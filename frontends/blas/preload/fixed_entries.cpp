#include "frontends/blas/preload/fixed_entries.hpp"

#include <algorithm>
#include <array>

#include "frontends/blas/preload/interface.hpp"
#include "frontends/blas/preload/spellings.hpp"

namespace shunt::blas {
namespace {

// For each routine, type and interface. MKL takes four: two widths of integers, in two of its libraries.
constexpr size_t entry_count = 6;

constexpr std::string_view type_letters = "sdcz";
constexpr shunt_dtype dtypes[]{SHUNT_FLOAT32, SHUNT_FLOAT64, SHUNT_COMPLEX64, SHUNT_COMPLEX128};

/// The columns of the table that `Routine` leaves out.
struct Forms {
  constexpr Forms(std::string_view letters, std::string_view interfaces) : has_cblas(interfaces == "CBLAS") {
    for (const char letter : letters) has_type[type_letters.find(letter)] = true;
  }

  bool has_type[std::size(dtypes)]{};
  bool has_cblas;
};

#define SHUNT_LETTER(prefix, suffix, integers, letter, ...) #letter
#define SHUNT_FORMS(name, types, interfaces, ...) {SHUNT_##types(SHUNT_LETTER, name), #interfaces},
constexpr Forms forms[]{SHUNT_ROUTINES(SHUNT_FORMS)};

struct Target {
  std::atomic<void*> function;
  std::atomic<Integers> integers;
  /// Made at the first call, since a program may choose the width of MKL's integers until then.
  std::atomic<Original*> original;
};

/// The place of the target that stands for the function, or `entry_count`.
[[gnu::noinline]] size_t claim(Target (&targets)[entry_count], Integers integers, void* function) {
  for (size_t place = 0; place < entry_count; ++place) {
    void* held = nullptr;
    if (!targets[place].function.compare_exchange_strong(held, function) && held != function) continue;
    targets[place].integers = integers;
    return place;
  }
  return entry_count;
}

// Two threads may both make one, which does no harm.
[[gnu::noinline]] Original* bind_target(Target& target, Signature signature) {
  return target.original = &make_original(signature, target.integers, target.function);
}

template <size_t Row, shunt_dtype Dtype, bool IsCblas, class... Parameters>
class Entries {
 public:
  static void* entry_for(Integers integers, void* function) {
    const size_t place = claim(targets, integers, function);
    return [&]<size_t... I>(std::index_sequence<I...>) {
      void* found = nullptr;
      ((found = place == I ? reinterpret_cast<void*>(&entry<I>) : found), ...);
      return found;
    }(std::make_index_sequence<entry_count>{});
  }

 private:
  using Own = Interface<void(Parameters...)>;

  template <size_t Place>
  static void entry(Parameters... arguments) {
    intercept(arguments..., targets[Place]);
  }

  static consteval auto invoker() {
    if constexpr (IsCblas) {
      return &Own::invoke_cblas;
    } else {
      return &invoke_fortran<sizeof...(Parameters)>;
    }
  }

  [[gnu::noinline, gnu::flatten]] static void intercept(Parameters... arguments, Target& target) {
    constexpr Signature signature{&routines[Row], Dtype, IsCblas, invoker()};
    Original* original = target.original.load(std::memory_order_acquire);
    if (original == nullptr) original = bind_target(target, signature);
    Own::template intercept<invoker()>(signature, *original, arguments...);
  }

  static inline constinit Target targets[entry_count]{};
};

template <size_t>
using Address = void*;

/// `Index` counts through the routines, and within each through the types.
template <size_t Index>
void* entry_at(bool is_cblas, Integers integers, void* function) {
  constexpr size_t row = Index / std::size(dtypes);
  constexpr size_t type = Index % std::size(dtypes);
  return [&]<size_t... I>(std::index_sequence<I...>) -> void* {
    if constexpr (forms[row].has_type[type]) {
      if (!is_cblas) return Entries<row, dtypes[type], false, Address<I>...>::entry_for(integers, function);
      if constexpr (forms[row].has_cblas) {
        return Entries<
            row, dtypes[type], true, void*,
            decltype(cblas_parameter<routines[row].id, dtypes[type], I + 1>())...>::entry_for(integers,
                                                                                              function);
      }
    }
    return nullptr;
  }(std::make_index_sequence<routines[row].parameters.size()>{});
}

// The locale has no say in a symbol's name.
char lowered(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
}

}  // namespace

std::optional<TypedRoutine> typed_routine_named(std::string_view name) {
  const size_t type = name.empty() ? std::string_view::npos : type_letters.find(lowered(name.front()));
  if (type == std::string_view::npos) return std::nullopt;
  name.remove_prefix(1);
  for (size_t row = 0; row < std::size(routines); ++row) {
    if (forms[row].has_type[type] &&
        std::ranges::equal(name, std::string_view(routines[row].name), {}, lowered))
      return TypedRoutine{row, type};
  }
  return std::nullopt;
}

void* fixed_entry_for(TypedRoutine routine, bool is_cblas, Integers integers, void* function) {
  const size_t index = (routine.row * std::size(dtypes)) + routine.type;
  return [&]<size_t... I>(std::index_sequence<I...>) {
    const std::array entries{&entry_at<I>...};
    return entries[index](is_cblas, integers, function);
  }(std::make_index_sequence<std::size(routines) * std::size(dtypes)>{});
}

}  // namespace shunt::blas
