#include "frontends/array/bridge.hpp"

#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/views.hpp"
#include "runtime/device/downloads.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/os/at_once.hpp"

namespace shunt::detail {
namespace {

/// A run of rows is read from the array that it is a slice of.
std::pair<NodePtr, int64_t> run_of(const Expression& x) {
  if (!std::holds_alternative<node_kind::View>(x.node->kind())) return {x.node, 0};
  const auto [source, access] = expression::source_of(x);
  const Strides dense = dense_strides(x.shape);
  bool is_a_run = source->state().storage != nullptr;
  for (size_t axis = 0; axis < dense.size(); ++axis)
    is_a_run = is_a_run && (x.shape[axis] == 1 || access.strides[axis] == dense[axis]);
  return is_a_run ? std::pair(source, access.offset) : std::pair(x.node, int64_t{0});
}

}  // namespace

ArrayBytes::ArrayBytes(const Array& x) : size_(static_cast<size_t>(x.size()) * bytes_of(x.dtype())) {
  if (size_ == 0) return;
  auto [node, first] = run_of(unwrap(x));
  node_ = std::move(node);
  start_ = static_cast<size_t>(first) * bytes_of(x.dtype());
  if (!node_->state().storage) Runtime::instance().arrays().evaluate({&node_, 1});
  node_->state().storage->restore();
  if (std::optional<HostCopy> copy = node_->state().storage->host_copy()) {
    on_host_ = copy->data;
    owner_ = std::move(copy->owner);
  }
}

void ArrayBytes::read(size_t offset, std::span<std::byte> into) {
  if (into.empty()) return;
  if (on_host_ == nullptr) {
    Runtime& runtime = Runtime::instance();
    const std::shared_ptr<Storage> storage = node_->state().storage;
    const size_t all_bytes = static_cast<size_t>(node_->elements()) * bytes_of(node_->dtype());
    if (const ReadWriteLock::Reader reader = runtime.keep_devices();
        download_part(*storage, all_bytes, start_ + offset, into, runtime.recorder()))
      return;
    // It has been evicted, or its device has failed.
    HostCopy whole = storage->host_copy().value_or(HostCopy{});
    if (whole.data == nullptr) {
      whole = HostCopy::allocate(all_bytes);
      runtime.arrays().read(node_, whole.data);
      storage->add(whole);
    }
    on_host_ = whole.data;
    owner_ = whole.owner;
  }
  copy_in_host_memory(into.data(), on_host_ + start_ + offset, into.size());
}

std::shared_ptr<const std::byte> ArrayBytes::piece(size_t offset, size_t bytes) {
  // An update may overwrite an array whose node nothing else holds.
  if (owner_) {
    return {std::make_shared<std::pair<NodePtr, decltype(owner_)>>(node_, owner_),
            on_host_ + start_ + offset};
  }
  const std::shared_ptr<std::byte> staged = allocate_bytes(bytes);
  read(offset, {staged.get(), bytes});
  return staged;
}

void compute(std::initializer_list<Array> arrays) {
  std::vector<NodePtr> roots;
  roots.reserve(arrays.size());
  for (const Array& array : arrays) roots.push_back(table_of(unwrap(array)).first);
  Runtime::instance().arrays().evaluate(roots);
}

bool holds_an_array(const Array& x) { return ArrayAccess::holds_something(x); }

Array as_an_array(const Argument& x) { return wrap(ArrayAccess::operand("", x, x)); }

std::shared_ptr<std::byte> allocate_bytes(size_t bytes) {
  return std::static_pointer_cast<std::byte>(allocate_on_host(bytes));
}

Array adopt_bytes(std::shared_ptr<std::byte> memory, DType dtype, const Shape& shape) {
  if (element_count(shape) == 0) return zeros(shape, dtype);
  return wrap(expression::data(dtype, shape, Storage::on_host({memory.get(), {}, std::move(memory)})));
}

void run_beside(const std::function<void()>& beside, const std::function<void()>& here) {
  const DeviceList* forced = Runtime::force_on_this_thread(nullptr);
  Runtime::force_on_this_thread(forced);
  const auto run = [&](size_t task) {
    if (task == 0) return here();
    Runtime::force_on_this_thread(forced);
    beside();
  };
  if (run_at_once(2, run)) return;
  here();
  beside();
}

std::function<Report()> begin_report() {
  return [mark = std::make_shared<ReportMark>(Runtime::instance().mark_report())] {
    return mark->report_since();
  };
}

Seconds timeout_setting() { return Runtime::instance().options()->timeout; }

}  // namespace shunt::detail
