#include "frontends/numpy/tape_offer.hpp"

#include <fmt/core.h>

#include <cfenv>
#include <future>
#include <map>
#include <shunt/error.hpp>
#include <shunt/shunt.hpp>

#include "frontends/array/access.hpp"
#include "frontends/array/views.hpp"
#include "frontends/numpy/formulas.hpp"
#include "frontends/numpy/lowering.hpp"
#include "frontends/numpy/offload.hpp"
#include "planner/cost_model.hpp"
#include "runtime/device/storage.hpp"
#include "runtime/evaluate/background.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/memory/copy_threads.hpp"

namespace shunt::numpy {
namespace {

constexpr const char* row_name = "statements";

StridedMemory memory_of(const Allocation& allocation, char* data) {
  const Shape shape = std::vector(allocation.shape.span().begin(), allocation.shape.span().end());
  const Strides strides = dense_strides(shape);
  return {data, allocation.dtype, shape, {strides.begin(), strides.end()}};
}

const Array& array_in(const Allocation& allocation) {
  return *static_cast<const Array*>(allocation.value.get());
}

std::shared_ptr<Storage> storage_of(const Array& array) {
  return table_of(unwrap(array)).first->state().storage;
}

/// Null if no device has it.
const Device* holder_of(const Array& array) {
  const std::shared_ptr<Storage> storage = storage_of(array);
  const std::vector<Device*> holders = storage ? storage->holders() : std::vector<Device*>();
  return holders.empty() ? nullptr : holders.front();
}

/// Over the fastest link.
Seconds time_to_move(double bytes_up, double bytes_down) {
  Runtime& runtime = Runtime::instance();
  std::optional<Seconds> least;
  for (const Device* device : usable_devices(runtime.inventory(), *runtime.options())) {
    const std::shared_ptr<const DeviceProfile> profile = device->profile();
    if (profile && profile->link)
      least = std::min(transfer_time(*profile->link, bytes_up, bytes_down), least.value_or(INFINITY));
  }
  return least.value_or(0);
}

/// What a device must beat if all arrays come from the host and go back. It is 0 if none could.
Seconds time_to_beat_in_a_round_trip(const Tape& tape, Seconds host_seconds) {
  double bytes_up = 0;
  double bytes_down = 0;
  for (const auto& each : tape.allocations) {
    bytes_up += !each->is_new && each->value == nullptr ? static_cast<double>(each->bytes) : 0;
    bytes_down += each->is_alive && each->is_written ? static_cast<double>(each->bytes) : 0;
  }
  const Seconds left = host_seconds - time_to_move(0, bytes_down);
  return left > time_to_move(bytes_up, 0) ? left : 0;
}

/// The arrays that a tape borrows from the program. A loop's next tape borrows others, so what these have
/// missed by not being on a device is carried from tape to tape.
class Borrowed {
 public:
  template <class Allocations>
  Borrowed(const Allocations& allocations, Seconds missed_saving) {
    double bytes = 0;
    for (const auto& allocation : allocations) {
      std::optional<Array>& value = values_.emplace_back();
      if (allocation->value != nullptr) value = array_in(*allocation);
      if (value || allocation->is_new) continue;
      value = borrow_strided(memory_of(*allocation, allocation->data));
      storages_.emplace_back(storage_of(*value), allocation->bytes);
      bytes += static_cast<double>(allocation->bytes);
    }
    for (const auto& [storage, own] : storages_)
      storage->upload_account.add(missed_saving * static_cast<double>(own) / bytes);
  }

  [[nodiscard]] const std::vector<std::optional<Array>>& values() const { return values_; }
  [[nodiscard]] Seconds missed_saving() const {
    Seconds missed = 0;
    for (const auto& [storage, bytes] : storages_) missed += storage->upload_account.missed();
    return missed;
  }

 private:
  std::vector<std::optional<Array>> values_;
  std::vector<std::pair<std::shared_ptr<Storage>, size_t>> storages_;
};

/// What outlasts a tape.
struct TapeResults {
  TapeResults() = default;
  TapeResults(const Tape& tape, const Borrowed& before, bool fuses_complex_products) {
    LoweredTape after = lower(tape, before.values(), fuses_complex_products);
    alarm = std::move(after.alarm);
    if (alarm) to_compute.push_back(*alarm);
    for (const auto& allocation : tape.allocations) {
      const std::optional<Array>& value =
          (allocation->is_written ? after.values : before.values())[allocation->index];
      if (!allocation->is_alive || !value) continue;
      kept.emplace_back(allocation, *value);
      if (allocation->is_written) to_compute.push_back(*value);
    }
  }

  std::optional<Array> alarm;
  std::vector<Array> to_compute;
  std::vector<std::pair<std::shared_ptr<Allocation>, Array>> kept;
};

void log_failure(size_t statements, const std::exception& failure) {
  log_line(LogLevel::info,
           fmt::format("{} statements were left to the host: {}", statements, failure.what()));
}

class OfferedTape final : public TapeRun {
 public:
  OfferedTape(const Tape& tape, const TapeOffer& offer, const Runtime::Offer::Terms& terms)
      : terms_(terms), statements_(tape.statements.size()) {
    const Stopwatch stopwatch;
    const Runtime::Offer scope(row_name, terms_);
    const Borrowed& before = borrowed_.emplace(tape.allocations, offer.missed_saving);
    results_ = TapeResults(tape, before, offer.fuses_complex_products);
    seconds_ = stopwatch.elapsed();
  }

  void begin(bool in_the_background) {
    // The queue keeps this for a while, so it holds no array.
    const auto task = std::make_shared<std::packaged_task<void()>>([this] { evaluate(); });
    ended_ = task->get_future();
    if (!in_the_background || !background::submit([task] { (*task)(); })) (*task)();
  }

  void wait() override { ended_.wait(); }

  Outcome finish(TapeOffer& offer) override try {
    offer.missed_saving = 0;
    ended_.get();
    return {keep(), seconds_};
  } catch (const Runtime::Offer::Declined&) {
    offer.missed_saving = borrowed_->missed_saving();
    return {};
  } catch (const std::exception& failure) {
    log_failure(statements_, failure);
    return {};
  }

 private:
  void evaluate() {
    const Stopwatch stopwatch;
    const Runtime::Offer scope(row_name, terms_);
    const CopyThreads::Limit limit(terms_.cores.most);
    eval(results_.to_compute);
    if (results_.alarm && results_.alarm->item<double>() != 0)
      throw Error("a number is not finite, and NumPy may warn of it");
    seconds_ += stopwatch.elapsed();
  }

  /// Gives the device that has the most of them.
  const char* keep() {
    std::pair<size_t, const Device*> most{0, &Runtime::instance().inventory().cpu()};
    for (const auto& [allocation, value] : results_.kept) {
      allocation->value = std::make_shared<Array>(value);
      const Device* holder = holder_of(value);
      if (holder != nullptr && allocation->bytes > most.first) most = {allocation->bytes, holder};
    }
    return most.second->id().c_str();
  }

  Runtime::Offer::Terms terms_;
  size_t statements_;
  std::optional<Borrowed> borrowed_;
  TapeResults results_;
  std::future<void> ended_;
  Seconds seconds_ = 0;
};

bool only_copies(const Statement& statement) {
  return statement.kind == Statement::Kind::zeros ||
         (statement.kind == Statement::Kind::copy && statement.operands[0].dtype == statement.output.dtype);
}

/// On the host, such an array has no pages but those that the program uses.
bool makes_mostly_unused_zeros(const Tape& tape) {
  constexpr size_t fewest_bytes = size_t{32} << 20;
  std::vector<int64_t> unused_elements(tape.allocations.size());
  for (const Statement& statement : tape.statements) {
    const Allocation& memory = *statement.output.memory;
    const bool is_made = statement.kind == Statement::Kind::zeros && memory.bytes >= fewest_bytes;
    unused_elements[memory.index] += is_made ? memory.shape.product() / 2 : -statement.output.shape.product();
  }
  return std::ranges::any_of(unused_elements, [](int64_t elements) { return elements > 0; });
}

bool suits_a_device(const Tape& tape, bool is_away) {
  // No trace shows an underflow.
  const auto warns_of_underflow = [](const Statement& each) {
    return (each.warned_flags & FE_UNDERFLOW) != 0;
  };
  return (is_away || !std::ranges::all_of(tape.statements, only_copies)) &&
         std::ranges::none_of(tape.statements, warns_of_underflow) && !makes_mostly_unused_zeros(tape);
}

/// What the devices of `--what-if` would have kept from earlier tapes. The host keeps no record of an array
/// once its tape has run, so they are known by their memory. Tapes run one at a time.
struct ImaginedCopies {
  std::map<std::pair<const char*, size_t>, uint64_t> whereabouts;
  Seconds missed_saving = 0;
};

}  // namespace

std::unique_ptr<TapeRun> offer_tape(const Tape& tape, const TapeOffer& offer, CoreLimit cores) try {
  const bool is_away =
      std::ranges::any_of(tape.allocations, [](const auto& each) { return !each->is_on_host; });
  const Seconds host_seconds = offer.results_go_to_the_host && !is_away
                                   ? time_to_beat_in_a_round_trip(tape, offer.host_seconds)
                                   : offer.host_seconds;
  const bool is_forced = !Runtime::instance().options()->force.empty();
  if ((host_seconds <= 0 && !is_forced) || !suits_a_device(tape, is_away)) return nullptr;
  auto run = std::make_unique<OfferedTape>(
      tape, offer,
      Runtime::Offer::Terms{cores, std::max(host_seconds, 1e-9), offer.equal_tapes, offer.tapes_ahead});
  run->begin(offer.runs_in_the_background);
  return run;
} catch (const Runtime::Offer::Declined&) {
  return nullptr;
} catch (const std::exception& failure) {
  log_failure(tape.statements.size(), failure);
  return nullptr;
}

std::shared_ptr<void> predict_tape(const Tape& tape, const TapeOffer& offer) {
  ImaginedCopies& copies = process::own<ImaginedCopies>();
  const bool is_away = std::ranges::any_of(tape.allocations, [&](const auto& each) {
    return !each->is_new && copies.whereabouts.contains({each->data, each->bytes});
  });
  if ((offer.host_seconds <= 0 && !is_away) || !suits_a_device(tape, is_away)) return nullptr;
  std::optional<Borrowed> before;
  TapeResults results;
  std::shared_ptr<void> work = predict_arrays(row_name, offer.results_go_to_the_host, offer.tapes_ahead, [&] {
    const auto& values = before.emplace(tape.allocations, copies.missed_saving).values();
    for (const auto& each : tape.allocations) {
      const auto known = copies.whereabouts.extract({each->data, each->bytes});
      if (known && values[each->index] && each->value == nullptr)
        storage_of(*values[each->index])->imagined_whereabouts = known.mapped();
    }
    results = TapeResults(tape, *before, offer.fuses_complex_products);
    return results.to_compute;
  });
  if (!work || !before) return nullptr;
  for (const auto& [allocation, value] : results.kept) {
    const std::shared_ptr<Storage> storage = storage_of(value);
    if (storage && storage->imagined_whereabouts != 0)
      copies.whereabouts[{allocation->data, allocation->bytes}] = storage->imagined_whereabouts;
  }
  copies.missed_saving = copies.whereabouts.empty() ? before->missed_saving() : 0;
  return work;
}

void predict_barrier() {
  const ImaginedCopies copies = std::exchange(process::own<ImaginedCopies>(), {});
  for (const auto& [memory, whereabouts] : copies.whereabouts)
    Runtime::instance().what_if()->predict_download(whereabouts, memory.second);
}

std::optional<Resident> offer_call(const ResidentCall& call, Seconds host_seconds, CoreLimit cores) try {
  const CopyThreads::Limit limit(cores.most);
  // A function may have to count or check something before it knows its result's shape. That is not declined.
  std::optional<Runtime::Offer> scope(std::in_place, row_name, Runtime::Offer::Terms{cores});
  std::vector<Allocation*> memories;
  for (const Operand& input : call.inputs) {
    if (input.memory != nullptr && std::ranges::count(memories, input.memory) == 0)
      memories.push_back(input.memory);
  }
  const Borrowed before(memories, 0);
  const auto value_of = [&](const Allocation* memory) {
    return before.values()[static_cast<size_t>(std::ranges::find(memories, memory) - memories.begin())]
        .value();
  };
  std::vector<Array> inputs;
  for (const Operand& input : call.inputs) {
    inputs.push_back(input.memory != nullptr ? seen_through(value_of(input.memory), input)
                                             : number_for(input));
  }
  const auto [found, doubts] = lower(call.formula, inputs);
  const Array result = astype(found, call.dtype);
  if (result.ndim() > Extents::most_axes) return std::nullopt;
  Array has_doubts = any(doubts.value_or(full({}, false)));
  if (call.does_arithmetic && is_inexact(call.dtype)) has_doubts = has_doubts | any(!isfinite(result));

  scope.emplace(row_name, Runtime::Offer::Terms{cores, host_seconds});
  eval(std::vector{result, has_doubts});
  scope.emplace(row_name, Runtime::Offer::Terms{cores});
  if (has_doubts.item<bool>()) return std::nullopt;
  for (Allocation* memory : memories) memory->value = std::make_shared<Array>(value_of(memory));
  const Device* holder = holder_of(result);
  return Resident{std::make_shared<Array>(result), Extents(result.shape()),
                  (holder != nullptr ? *holder : Runtime::instance().inventory().cpu()).id().c_str()};
} catch (const Runtime::Offer::Declined&) {
  return std::nullopt;
} catch (const std::exception& failure) {
  log_line(LogLevel::info,
           fmt::format("{} was left to the host: {}", call.formula.operation, failure.what()));
  return std::nullopt;
}

size_t download(const Allocation& allocation, const Operand* part, char* target) try {
  // No work is declined, since only the runtime has the value.
  const Runtime::Offer scope(row_name, {});
  const auto bytes = static_cast<int64_t>(bytes_of(allocation.dtype));
  const auto is_whole_elements = [&](int64_t distance) { return distance % bytes == 0; };
  if (part != nullptr && part->dtype == allocation.dtype && is_whole_elements(part->offset) &&
      std::ranges::all_of(part->strides.span(), is_whole_elements)) {
    const Array elements = seen_through(array_in(allocation), *part);
    StridedMemory memory{target + part->offset, part->dtype, elements.shape()};
    for (const int64_t stride : part->strides.span()) memory.strides.push_back(stride / bytes);
    try {
      copy_to_strided(elements, memory);
      return static_cast<size_t>(elements.size() * bytes);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its elements repeat, so all are brought
    }
  }
  copy_to_strided(array_in(allocation), memory_of(allocation, target));
  return allocation.bytes;
} catch (const std::exception& failure) {
  log_line(LogLevel::warning, fmt::format("an array could not be brought to the host: {}", failure.what()));
  return 0;
}

}  // namespace shunt::numpy
