#include "frontends/numpy/statements/host/tiles.hpp"

#include <atomic>
#include <cfenv>
#include <numeric>
#include <utility>

#include "frontends/numpy/hooks/casts.hpp"
#include "frontends/numpy/hooks/loops.hpp"
#include "frontends/numpy/statements/host/arithmetic.hpp"

namespace shunt::numpy {
namespace {

// A few tiles fit the first cache, and one is long enough for a loop's start not to show.
constexpr npy_intp tile_bytes = 8192;
// NumPy's loops use no vectors on operands that touch.
constexpr npy_intp gap_bytes = 192;
// Shorter rows are gathered, so that a loop gets the whole tile at once.
constexpr npy_intp shortest_row = 24;
constexpr npy_intp side_of_a_square_tile = 32;
constexpr npy_intp fewest_in_a_plane = 128;
constexpr int no_slot = -1;

/// Where an operand lies: in memory, or in one of a thread's tiles.
struct Port {
  char* data = nullptr;
  npy_intp bytes = 0;
  Extents strides;
  int slot = no_slot;
};

struct Step {
  [[nodiscard]] Port& output() { return ports[count - 1]; }

  Statement* statement;
  Statement::Kind kind;
  Conversion conversion = nullptr;  ///< of a copy
  std::array<Port, most_operands> ports;
  size_t count = 0;
  TileLoop tile_loop = nullptr;  ///< in place of NumPy's
  bool is_flat = false;          ///< each operand's rows in a tile follow each other
};

// What a number that does not fit becomes is the processor's choice, as it is in NumPy.
template <class From, class To>
void truncate(const void* from, void* to, npy_intp count) {
  std::transform(static_cast<const From*>(from), static_cast<const From*>(from) + count, static_cast<To*>(to),
                 [](From value) { return static_cast<To>(value); });
}

Conversion conversion_for(const Operand& from, const Operand& to) {
  if (from.dtype == to.dtype) return nullptr;
  if (from.dtype == float32 && to.dtype == int32) return truncate<float, int32_t>;
  if (from.dtype == float32 && to.dtype == int64) return truncate<float, int64_t>;
  if (from.dtype == float64 && to.dtype == int32) return truncate<double, int32_t>;
  if (from.dtype == float64 && to.dtype == int64) return truncate<double, int64_t>;
  return conversion_between(from.type, to.type);
}

class TiledLoop {
 public:
  TiledLoop(Tape& tape, const Schedule& schedule, const Schedule::Group& group)
      : shape_(tape.statements[group.front()].output.shape) {
    plain_.reserve(group.size());
    for (const size_t index : group) warned_flags_ |= tape.statements[index].warned_flags;
    for (const size_t index : group) add(tape.statements[index], index, schedule);
    arrange_axes();
    choose_tile();
    steps_.reserve(plain_.size() + 2);
    for (Step& step : plain_) add_with_buffers(step);
  }

  [[nodiscard]] npy_intp tiles() const { return planes() * tiles_down_ * tiles_across_; }

  void run(npy_intp begin, npy_intp end) const {
    thread_local std::vector<char> memory;
    constexpr size_t line_bytes = 64;
    memory.resize(std::max(memory.size(), static_cast<size_t>(slots_ * slot_bytes_) + line_bytes));
    char* slots = memory.data() + (-reinterpret_cast<uintptr_t>(memory.data()) % line_bytes);
    std::feclearexcept(FE_ALL_EXCEPT);
    const npy_intp in_a_plane = tiles_across_ * tiles_down_;
    const npy_intp all_planes = planes();
    for (npy_intp tile = begin; tile < end; ++tile) {
      Extents corner = shape_;
      const int rank = shape_.rank;

      const npy_intp place = planes_interleave_ ? tile / all_planes : tile % in_a_plane;
      corner[rank - 1] = place % tiles_across_ * width_;
      corner[rank - 2] = place / tiles_across_ * height_;
      npy_intp rest = planes_interleave_ ? tile % all_planes : tile / in_a_plane;
      for (int axis = rank - 3; axis >= 0; rest /= shape_[axis--]) corner[axis] = rest % shape_[axis];
      for (const Step& step : steps_) run(step, corner, slots);
    }
    if (const int others = std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT)) std::feclearexcept(others);
  }

 private:
  [[nodiscard]] npy_intp rows() const { return shape_[shape_.rank - 2]; }
  [[nodiscard]] npy_intp columns() const { return shape_[shape_.rank - 1]; }
  [[nodiscard]] npy_intp planes() const { return shape_.product() / rows() / columns(); }
  [[nodiscard]] npy_intp row_step(const Port& port) const { return port.strides[shape_.rank - 2]; }
  [[nodiscard]] npy_intp column_step(const Port& port) const { return port.strides[shape_.rank - 1]; }

  int take_slot() {
    if (free_slots_.empty()) return slots_++;
    const int slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  Port port_for(Operand& view, const Schedule& schedule) {
    const auto bytes = static_cast<npy_intp>(bytes_of(view.dtype));
    if (view.memory == nullptr) return {view.number.data(), bytes};
    if (!schedule.uses[view.memory->index].stays_in_tiles)
      return {view.memory->data + view.offset, bytes, view.strides};
    auto known = std::ranges::find(in_slots_, view.memory, &InSlot::memory);
    if (known == in_slots_.end()) known = in_slots_.insert(known, {view.memory, take_slot()});
    return {nullptr, bytes, {}, known->slot};
  }

  void add(Statement& statement, size_t index, const Schedule& schedule) {
    Step step{&statement, statement.kind};
    for (Operand& input : std::span(statement.operands).first(statement.input_count))
      step.ports[step.count++] = port_for(input, schedule);
    step.ports[step.count++] = port_for(statement.output, schedule);
    if (step.kind == Statement::Kind::zeros) step.kind = Statement::Kind::copy;
    if (step.kind == Statement::Kind::copy)
      step.conversion = conversion_for(statement.operands[0], statement.output);
    const size_t slots_in_use = in_slots_.size();
    std::erase_if(in_slots_, [&](const InSlot& each) {
      const bool is_done = schedule.uses[each.memory->index].last_statement == index;
      if (is_done) free_slots_.push_back(each.slot);
      return is_done;
    });
    // An expression's last step writes straight to where it is assigned. Whether a complex product has
    // vectors, and so its rounding, hangs on what lies beside its output.
    const bool only_moves_a_result = step.kind == Statement::Kind::copy && step.conversion == nullptr &&
                                     !plain_.empty() && step.ports[0].slot != no_slot &&
                                     step.ports[0].slot == plain_.back().output().slot &&
                                     step.output().slot == no_slot && in_slots_.size() < slots_in_use;
    if (only_moves_a_result && !is_complex(statement.output.dtype)) {
      plain_.back().output() = step.output();
    } else {
      plain_.push_back(step);
    }
  }

  /// Orders them as the last result lies in memory, and joins those that can be one. At least two are left.
  void arrange_axes() {
    std::vector<Port*> in_memory;
    const Port* leader = nullptr;
    for (Step& step : plain_) {
      for (Port& port : std::span(step.ports).first(step.count)) {
        if (port.slot == no_slot) in_memory.push_back(&port);
      }
      if (step.output().slot == no_slot) leader = &step.output();
    }
    std::array<int, Extents::most_axes> order{};
    std::iota(order.begin(), order.end(), 0);
    if (leader != nullptr)
      std::ranges::sort(order, std::greater{}, [&](int axis) { return std::abs(leader->strides[axis]); });
    Extents joined;
    Extents kept;
    for (const int axis : order) {
      if (shape_[axis] <= 1) continue;
      const auto continues = [&](const Port* port) {
        return port->strides[static_cast<int>(kept[kept.rank - 1])] == port->strides[axis] * shape_[axis];
      };
      if (kept.rank == 0 || !std::ranges::all_of(in_memory, continues))
        joined.push_back(1), kept.push_back(0);
      joined[joined.rank - 1] *= shape_[axis];
      kept[kept.rank - 1] = axis;
    }
    // In a stack of small matrices, a tile has a row of each of many.
    if (joined.rank > 2 && joined[joined.rank - 2] * joined[joined.rank - 1] < fewest_in_a_plane) {
      const auto longest =
          static_cast<int>(std::max_element(&joined[0], &joined[joined.rank - 1]) - &joined[0]);
      planes_interleave_ = longest != joined.rank - 2;
      for (Extents* each : {&joined, &kept}) std::swap((*each)[longest], (*each)[joined.rank - 2]);
    }
    const auto padded = [&](int64_t padding, const auto& extent_at) {
      Extents all;
      while (all.rank + joined.rank < 2) all.push_back(padding);
      for (int axis = 0; axis < joined.rank; ++axis) all.push_back(extent_at(axis));
      return all;
    };
    for (Port* port : in_memory)
      port->strides = padded(0, [&](int axis) { return port->strides[static_cast<int>(kept[axis])]; });
    shape_ = padded(1, [&](int axis) { return joined[axis]; });
  }

  [[nodiscard]] bool lies_crosswise(const Port& port) const {
    return port.slot == no_slot && row_step(port) != 0 &&
           std::abs(row_step(port)) < std::abs(column_step(port));
  }

  void choose_tile() {
    npy_intp widest = 1;
    bool is_square = false;
    for (const Step& step : plain_) {
      for (const Port& port : std::span(step.ports).first(step.count)) {
        widest = std::max(widest, port.bytes);
        is_square = is_square || lies_crosswise(port);
      }
    }
    const npy_intp elements = tile_bytes / widest;
    const auto parts_of = [](npy_intp length, npy_intp part) { return (length + part - 1) / part; };
    const npy_intp most_columns = is_square ? std::max(side_of_a_square_tile, elements / rows()) : elements;
    // Tiles of equal width, which end between vectors.
    width_ = std::min(columns(), parts_of(parts_of(columns(), parts_of(columns(), most_columns)), 16) * 16);
    height_ = std::clamp<npy_intp>(elements / width_, 1, rows());
    tiles_across_ = parts_of(columns(), width_);
    tiles_down_ = parts_of(rows(), height_);
    slot_bytes_ = (parts_of(width_ * height_ * widest, 64) * 64) + gap_bytes;
    first_buffer_ = slots_;
    slots_ += most_operands;
  }

  [[nodiscard]] bool is_flat(const Port& port) const {
    return port.slot != no_slot || height_ == 1 ||
           (row_step(port) == columns() * column_step(port) && (tiles_across_ == 1 || row_step(port) == 0));
  }

  // A conversion takes no gaps, and some of NumPy's loops write to the wrong places in an output that has
  // them.
  [[nodiscard]] bool needs_a_buffer(const Step& step, const Port& port, bool is_output) const {
    if (port.slot != no_slot || (step.kind == Statement::Kind::copy && step.conversion == nullptr))
      return false;
    return ((is_output || step.conversion != nullptr) && column_step(port) != port.bytes) ||
           (!is_flat(port) && (width_ < shortest_row || lies_crosswise(port)));
  }

  void choose_tile_loop(Step& step) const {
    if (step.kind != Statement::Kind::ufunc || step.count > 3) return;
    const auto step_of = [&](const Port& port) {
      return port.slot != no_slot ? port.bytes : column_step(port);
    };
    const Statement& statement = *step.statement;
    if (statement.operands[0].dtype != statement.output.dtype) return;
    step.tile_loop = tile_loop_for(statement.name, statement.output.dtype, step_of(step.ports[0]),
                                   step_of(step.ports[step.count - 2]));
    if (step.tile_loop == nullptr || step.count == 3) return;
    step.ports = {step.ports[0], step.ports[0], step.ports[1]};
    step.count = 3;
  }

  void add_with_buffers(Step& step) {
    const auto add_step = [&](const Step& given) {
      Step& added = steps_.emplace_back(given);
      choose_tile_loop(added);
      added.is_flat = std::ranges::all_of(std::span(added.ports).first(added.count),
                                          [&](const Port& port) { return is_flat(port); });
    };
    std::optional<Step> scatter;
    for (size_t index = 0; index < step.count; ++index) {
      Port& port = step.ports[index];
      const bool is_output = index + 1 == step.count;
      if (!needs_a_buffer(step, port, is_output)) continue;
      const Port buffer{nullptr, port.bytes, {}, first_buffer_ + static_cast<int>(index)};
      if (is_output) scatter = {step.statement, Statement::Kind::copy, nullptr, {buffer, port}, 2};
      if (!is_output) add_step({step.statement, Statement::Kind::copy, nullptr, {port, buffer}, 2});
      port = buffer;
    }
    add_step(step);
    if (scatter) add_step(*scatter);
  }

  void run(const Step& step, const Extents& corner, char* slots) const {
    Block block{{},
                {std::min(height_, rows() - corner[shape_.rank - 2])},
                {std::min(width_, columns() - corner[shape_.rank - 1])}};
    for (size_t index = 0; index < step.count; ++index) {
      const Port& port = step.ports[index];
      const bool is_a_tile = port.slot != no_slot;
      block.data[index] = is_a_tile ? slots + (port.slot * slot_bytes_) : port.data;
      for (int axis = 0; axis < port.strides.rank; ++axis)
        block.data[index] += corner[axis] * port.strides[axis];
      block.rows.steps[index] = is_a_tile ? block.columns.length * port.bytes : row_step(port);
      block.columns.steps[index] = is_a_tile ? port.bytes : column_step(port);
    }
    if (step.is_flat) block.columns.length *= std::exchange(block.rows.length, 1);
    if (step.kind == Statement::Kind::copy && step.conversion == nullptr)
      return copy(block, step.ports[0].bytes);
    if (step.tile_loop != nullptr) step.tile_loop(block);
    for (npy_intp row = 0; step.tile_loop == nullptr && row < block.rows.length; ++row) {
      const Pointers data = advanced(block.data, block.rows.steps, row);
      if (step.kind == Statement::Kind::ufunc) (*step.statement->loop)(data, block.columns);
      if (step.kind == Statement::Kind::select) select_row(data, block.columns, step.ports[3].bytes);
      if (step.kind == Statement::Kind::copy) step.conversion(data[0], data[1], block.columns.length);
    }
    if (step.kind == Statement::Kind::select || warned_flags_ == 0) return;
    const int raised = std::fetestexcept(warned_flags_);
    if (raised == 0) return;
    std::feclearexcept(raised);
    std::atomic_ref(step.statement->raised_flags).fetch_or(raised, std::memory_order_relaxed);
  }

  static void copy(Block block, npy_intp bytes) {
    if (block.data[0] == block.data[1]) return;
    for (Steps* steps : {&block.rows.steps, &block.columns.steps}) std::swap((*steps)[0], (*steps)[1]);
    std::swap(block.data[0], block.data[1]);
    if (block.columns.length > 4 && block.columns.length < 8 && block.rows.length > block.columns.length)
      std::swap(block.rows, block.columns);
    copy_block(block, bytes);
  }

  struct InSlot {
    const Allocation* memory;
    int slot;
  };

  Extents shape_;
  std::vector<Step> plain_;
  std::vector<Step> steps_;  ///< the plain ones, with the copies to and from their buffers
  std::vector<InSlot> in_slots_;
  std::vector<int> free_slots_;
  bool planes_interleave_ = false;  ///< in memory, so their tiles take turns
  int warned_flags_ = 0;  ///< Clearing a flag is slow, and a decaying wave underflows in every tile.
  int slots_ = 0;
  int first_buffer_ = 0;
  npy_intp slot_bytes_ = 0;
  npy_intp width_ = 1;
  npy_intp height_ = 1;
  npy_intp tiles_across_ = 1;
  npy_intp tiles_down_ = 1;
};

}  // namespace

void run_in_tiles(Tape& tape, const Schedule& schedule, const Schedule::Group& group,
                  Seconds least_for_threads) {
  const TiledLoop loop(tape, schedule, group);
  const Statement& last = tape.statements[group.back()];
  Work work{group.size() > 1 ? "fused" : last.name, last.output.type,
            static_cast<double>(last.output.shape.product())};
  for (const size_t index : group) {
    const Statement& statement = tape.statements[index];
    work.guess += statement.estimate / work.size;
    work.tell_apart_by(statement.name);
  }
  work.tell_apart_by(last.site.code);
  work.has_an_original = false;
  if (work.guess * work.size < least_for_threads && !preload.is_forced) return loop.run(0, loop.tiles());
  const Trial trial(work);
  if (trial.split() == nullptr) return loop.run(0, loop.tiles());
  trial.split()->run_over(loop.tiles(), 1, [&](npy_intp begin, npy_intp end) { loop.run(begin, end); });
}

}  // namespace shunt::numpy
