#include "core/partition/factor_tiles.hpp"

#include <algorithm>
#include <utility>

#include "core/operations/operations.hpp"
#include "core/types/dtype.hpp"

namespace shunt::tiles {
namespace {

constexpr int64_t narrowest_panel = 64;

bool is_named(const Kernel& kernel, std::string_view name) { return kernel.operation->name == name; }
bool is_cholesky(const Kernel& kernel) { return is_named(kernel, "potrf") || is_named(kernel, "posv"); }
bool is_lu(const Kernel& kernel) { return is_named(kernel, "getrf") || is_named(kernel, "gesv"); }
int64_t order_of(const Kernel& kernel) { return std::min(kernel.extents[axis_m], kernel.extents[axis_n]); }

class Recursion {
 public:
  // A panel of LU is as tall as the matrix and slow, so it is kept narrower.
  Recursion(const Kernel& kernel, bool looks_ahead)
      : kernel_(kernel),
        looks_ahead_(looks_ahead),
        adjoint_(is_complex(kernel.dtype) ? 'C' : 'T'),
        panel_(std::clamp<int64_t>(order_of(kernel) / 8, narrowest_panel, is_lu(kernel) ? 256 : 1024)),
        square_(std::clamp<int64_t>(order_of(kernel) / 8, 2 * narrowest_panel, 2048)) {}

  std::vector<Task> tasks() && {
    const int64_t order = order_of(kernel_);
    const bool solves = is_named(kernel_, "posv") || is_named(kernel_, "gesv");
    const Corner sides{.in_sides = true};
    const int64_t count = kernel_.extents[axis_k];
    if (is_cholesky(kernel_)) {
      const char uplo = kernel_.modes[0];
      cholesky(0, order);
      if (solves) solve({'L', uplo, uplo == 'L' ? 'N' : adjoint_, 'N'}, 0, order, sides, count);
      if (solves) solve({'L', uplo, uplo == 'L' ? adjoint_ : 'N', 'N'}, 0, order, sides, count);
      return std::move(tasks_);
    }
    lu(0, order);
    if (kernel_.extents[axis_n] > order) eliminate(0, order, {0, order}, kernel_.extents[axis_n] - order);
    if (solves) eliminate(0, order, sides, count);
    if (solves) solve("LUNN", 0, order, sides, count);
    return std::move(tasks_);
  }

 private:
  static int64_t half_of(int64_t length) {
    const int64_t alignment = length >= 512 ? 128 : 32;
    return ((length / 2) + alignment - 1) / alignment * alignment;
  }

  /// Of the two blocks beside the diagonal, the one that a triangle holds.
  static Corner beside_diagonal(char uplo, int64_t first, int64_t half) {
    return uplo == 'L' ? Corner{first + half, first} : Corner{first, first + half};
  }

  void add(decltype(Task::work) work) {
    tasks_.push_back({std::move(work), is_deferring_, std::exchange(awaited_, std::nullopt)});
  }

  /// Whether the update of so many columns is to be deferred in part. There is one deferred update
  /// at a time, and the panels that it overlaps must be worth a second upload of its factor.
  [[nodiscard]] bool may_look_ahead(int64_t width) const {
    return looks_ahead_ && !deferred_ && width > 2 * panel_;
  }

  /// What `add_tasks` adds has no need to end before the columns from `first` are worked on again.
  template <class AddTasks>
  void defer(int64_t first, const AddTasks& add_tasks) {
    awaited_ = tasks_.size() - 1;
    is_deferring_ = true;
    add_tasks();
    is_deferring_ = false;
    deferred_ = {first, tasks_.size() - 1};
  }

  void reach_column(int64_t column) {
    if (!deferred_ || column < deferred_->first_column) return;
    awaited_ = deferred_->last_task;
    deferred_.reset();
  }

  void add(const RoutineCall& call, const SmallVector<Corner, 3>& corners) { add(Update{call, corners}); }

  void subtract_product(const std::string& modes, int64_t m, int64_t n, int64_t k,
                        const SmallVector<Corner, 3>& corners) {
    add({&gemm_operation, kernel_.dtype, modes, m, n, k, -1, 1}, corners);
  }

  /// `trsm` with the triangle that begins at this element of the diagonal, for `count` vectors at `b`.
  void solve(const std::string& modes, int64_t first, int64_t order, Corner b, int64_t count) {
    const bool is_left = modes[0] == 'L';
    if (order <= square_) {
      add({&routine_named("trsm"), kernel_.dtype, modes, is_left ? order : count, is_left ? count : order,
           order},
          {{first, first}, b});
      return;
    }
    struct Half {
      int64_t first, order;
      Corner b;
    };
    const int64_t half = half_of(order);
    Half early{first, half, b};
    Half late{first + half, order - half, is_left ? b.moved(half, 0) : b.moved(0, half)};
    const bool acts_as_lower = (modes[1] == 'L') == (modes[2] == 'N');
    if (acts_as_lower != is_left) std::swap(early, late);
    const Corner block = beside_diagonal(modes[1], first, half);
    solve(modes, early.first, early.order, early.b, count);
    if (is_left) {
      subtract_product({modes[2], 'N'}, late.order, count, early.order, {block, early.b, late.b});
    } else {
      subtract_product({'N', modes[2]}, count, late.order, early.order, {early.b, block, late.b});
    }
    solve(modes, late.first, late.order, late.b, count);
  }

  /// Takes the factor's product with its own adjoint from a triangle on the diagonal.
  void subtract_square(int64_t first, int64_t order, Corner factor, int64_t depth, bool looks_ahead = false) {
    const char uplo = kernel_.modes[0];
    if (order <= square_ && !looks_ahead) {
      const Operation& operation = routine_named(is_complex(kernel_.dtype) ? "herk" : "syrk");
      add({&operation, kernel_.dtype, {uplo, uplo == 'L' ? 'N' : adjoint_}, order, order, depth, -1, 1},
          {factor, {first, first}});
      return;
    }
    const int64_t half = half_of(order);
    const Corner rest = uplo == 'L' ? factor.moved(half, 0) : factor.moved(0, half);
    const Corner block = beside_diagonal(uplo, first, half);
    subtract_square(first, half, factor, depth);
    const auto subtract_the_rest = [&] {
      if (uplo == 'L') {
        subtract_product({'N', adjoint_}, order - half, half, depth, {rest, factor, block});
      } else {
        subtract_product({adjoint_, 'N'}, half, order - half, depth, {factor, rest, block});
      }
      subtract_square(first + half, order - half, rest, depth);
    };
    looks_ahead ? defer(first + half, subtract_the_rest) : subtract_the_rest();
  }

  void cholesky(int64_t first, int64_t order) {
    const char uplo = kernel_.modes[0];
    if (order <= panel_) {
      add(Panel{{&routine_named("potrf"), kernel_.dtype, {uplo}, order, order, order}, first});
      return;
    }
    const int64_t half = half_of(order);
    const Corner block = beside_diagonal(uplo, first, half);
    cholesky(first, half);
    reach_column(first + half);
    solve({uplo == 'L' ? 'R' : 'L', uplo, adjoint_, 'N'}, first, half, block, order - half);
    subtract_square(first + half, order - half, block, half, may_look_ahead(order - half));
    cholesky(first + half, order - half);
  }

  /// Does to other columns, whose top is `top`, what factoring these has done to the rows of their pivots.
  void eliminate(int64_t first, int64_t width, Corner top, int64_t columns) {
    add(Exchange{first, width, top, columns});
    solve("LLNU", first, width, top.moved(first, 0), columns);
  }

  void lu(int64_t first, int64_t width) {
    const int64_t rows = kernel_.extents[axis_m] - first;
    if (width <= panel_) {
      add(Panel{{&routine_named("getrf"), kernel_.dtype, "", rows, width, width}, first});
      return;
    }
    const int64_t half = half_of(width);
    const int64_t next = first + half;
    lu(first, half);
    reach_column(next);
    const auto update = [&](int64_t column, int64_t columns) {
      eliminate(first, half, {0, column}, columns);
      subtract_product("NN", rows - half, columns, half, {{next, first}, {first, column}, {next, column}});
    };
    const int64_t ahead = may_look_ahead(width - half) ? half_of(width - half) : width - half;
    update(next, ahead);
    if (ahead < width - half) defer(next + ahead, [&] { update(next + ahead, width - half - ahead); });
    lu(next, width - half);
    add(Exchange{next, width - half, {0, first}, half});
  }

  const Kernel& kernel_;
  bool looks_ahead_;
  char adjoint_;
  int64_t panel_;
  int64_t square_;  ///< the largest triangle that a device must hold whole
  std::vector<Task> tasks_;

  struct Deferred {
    int64_t first_column;
    size_t last_task;
  };
  std::optional<Deferred> deferred_;
  std::optional<size_t> awaited_;  ///< by the next task
  bool is_deferring_ = false;
};

}  // namespace

bool can_tile(const Kernel& kernel) {
  return kernel.operation->is_routine() && (is_cholesky(kernel) || is_lu(kernel)) &&
         order_of(kernel) > 4 * narrowest_panel;
}

std::vector<Task> tasks_of(const Kernel& kernel, bool looks_ahead) {
  return Recursion(kernel, looks_ahead).tasks();
}

KernelGraph sample_update(const Kernel& kernel) {
  const int64_t half = order_of(kernel) / 2;
  return graph_of({&gemm_operation, kernel.dtype, "NN", half, half, half, -1, 1});
}

}  // namespace shunt::tiles
