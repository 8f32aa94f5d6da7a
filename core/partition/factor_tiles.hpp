#pragma once

#include <variant>

#include "core/kernel/routine_graph.hpp"

/// Cholesky and LU, and the solves that begin with them, as operations on tiles of their matrices. Each half
/// is factored in turn, so nearly all the work lies in a few large products, and only narrow panels need
/// LAPACK.
namespace shunt::tiles {

/// Where a tile begins, in the matrix that is factored or in the right-hand sides.
struct Corner {
  int64_t row = 0;
  int64_t column = 0;
  bool in_sides = false;

  [[nodiscard]] Corner moved(int64_t rows, int64_t columns) const {
    return {row + rows, column + columns, in_sides};
  }
};

/// A level-3 routine. It has a corner for each input, and then one for its output.
struct Update {
  RoutineCall call;
  SmallVector<Corner, 3> corners;
};

/// `potrf` or `getrf`, from this element of the diagonal.
struct Panel {
  RoutineCall call;
  int64_t first;
};

/// The row exchanges of some pivots, in `columns` columns from `corner`, which is in row 0.
struct Exchange {
  int64_t first_pivot;
  int64_t pivots;
  Corner corner;
  int64_t columns;
};

/// Tasks form two chains, and each chain runs in its order. The first leads from panel to panel. The second
/// has the updates that the next panels do not need, and runs beside those: this is LAPACK's look-ahead.
struct Task {
  std::variant<Update, Panel, Exchange> work;
  bool is_deferred = false;
  std::optional<size_t> waits_for;  ///< an earlier task of the other chain
};

/// Whether the kernel is such a routine, and has more than one panel.
bool can_tile(const Kernel& kernel);

/// In an order in which they can also run one by one. Without look-ahead, all are in the first chain.
std::vector<Task> tasks_of(const Kernel& kernel, bool looks_ahead);

/// A product such as its updates are, for asking a device about them.
KernelGraph sample_update(const Kernel& kernel);

}  // namespace shunt::tiles
