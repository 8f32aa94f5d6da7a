#include "core/partition/factor_tiles.hpp"

#include <gmock/gmock.h>

#include "core/operations/operations.hpp"

namespace shunt::tiles {
namespace {

struct Window {
  Corner corner;
  int64_t rows;
  int64_t columns;
  bool is_written;
};

std::vector<Window> windows_of(const Task& task, int64_t rows) {
  if (const auto* panel = std::get_if<Panel>(&task.work))
    return {{{panel->first, panel->first}, panel->call.m, panel->call.n, true}};
  if (const auto* exchange = std::get_if<Exchange>(&task.work)) {
    return {{exchange->corner.moved(exchange->first_pivot, 0), rows - exchange->first_pivot,
             exchange->columns, true}};
  }
  const auto& [call, corners] = std::get<Update>(task.work);
  const Kernel kernel = graph_of(call).kernels.front();
  std::vector<Window> windows;
  for (size_t i = 0; i < corners.size(); ++i) {
    const bool is_written = i == kernel.inputs.size();
    const Operand& operand = is_written ? kernel.outputs[0] : kernel.inputs[i];
    windows.push_back(
        {corners[i], kernel.extents[operand.axes[0]], kernel.extents[operand.axes[1]], is_written});
  }
  return windows;
}

bool clash(const Window& a, const Window& b) {
  return (a.is_written || b.is_written) && a.corner.in_sides == b.corner.in_sides &&
         a.corner.row < b.corner.row + b.rows && b.corner.row < a.corner.row + a.rows &&
         a.corner.column < b.corner.column + b.columns && b.corner.column < a.corner.column + a.columns;
}

/// Checks that no two tasks which may run at once clash, and counts the panels that may run beside an update.
int panels_ahead_in(const RoutineCall& call) {
  const std::vector<Task> tasks = tasks_of(graph_of(call).kernels.front(), true);
  std::array<size_t, 2> has_awaited{};  // how many tasks each chain knows to have ended in the other
  int panels = 0;
  for (size_t later = 0; later < tasks.size(); ++later) {
    const Task& task = tasks[later];
    size_t& awaited = has_awaited.at(task.is_deferred ? 1 : 0);
    if (task.waits_for) awaited = *task.waits_for + 1;
    bool has_company = false;
    for (size_t earlier = awaited; earlier < later; ++earlier) {
      if (tasks[earlier].is_deferred == task.is_deferred) continue;
      has_company = true;
      for (const Window& one : windows_of(task, call.m)) {
        for (const Window& other : windows_of(tasks[earlier], call.m)) {
          EXPECT_FALSE(clash(one, other))
              << call.operation->name << call.m << ": " << earlier << ", " << later;
        }
      }
    }
    panels += has_company && std::holds_alternative<Panel>(task.work) ? 1 : 0;
  }
  return panels;
}

TEST(FactorisationInTiles, FactorsPanelsBesideUpdatesOfOtherColumns) {
  for (const int64_t order : {700, 1001, 4096, 16'500}) {
    EXPECT_GT(panels_ahead_in({&routine_named("gesv"), float64, "", order, order, 3}), 0);
    EXPECT_GT(panels_ahead_in({&routine_named("getrf"), float64, "", 2 * order, order, order}), 0);
    EXPECT_GT(panels_ahead_in({&routine_named("getrf"), float64, "", order, 2 * order, order}), 0);
    for (const char* triangle : {"L", "U"})
      EXPECT_GT(panels_ahead_in({&routine_named("posv"), float64, triangle, order, order, 3}), 0);
  }
}

}  // namespace
}  // namespace shunt::tiles
