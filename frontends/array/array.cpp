#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/views.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

// Runs on the main thread before `main`, whichever thread goes on to use arrays.
[[gnu::constructor]] void watch_from_the_start() { process::watch_main_thread(); }

void check_count(std::string_view function, size_t count, const Shape& shape) {
  check_shape(function, shape);
  if (static_cast<size_t>(element_count(shape)) == count) return;
  throw Error(fmt::format("{}: the shape {} has {} elements, but {} were given", function, to_string(shape),
                          element_count(shape), count));
}

/// A view stays one, unless it is a part of borrowed memory: then only that part is copied.
NodePtr node_to_evaluate(const Expression& x) {
  NodePtr source = table_of(x).first;
  const std::shared_ptr<Storage> storage = source->state().storage;
  return storage && storage->is_borrowed() && x.node->elements() < source->elements() ? x.node : source;
}

}  // namespace

const Shape& Array::shape() const { return ArrayAccess::unwrap(*this).shape; }
DType Array::dtype() const { return ArrayAccess::unwrap(*this).dtype(); }
int64_t Array::size() const { return element_count(shape()); }

void Array::check_read(const char* function, DType asked, size_t count) const {
  if (asked != dtype()) {
    throw Error(fmt::format("{}: the array holds {}, but {} was asked for", function, name_of(dtype()),
                            name_of(asked)));
  }
  if (count != static_cast<size_t>(size())) {
    throw Error(fmt::format("{}: the array of shape {} has {} elements, but there is room for exactly {}",
                            function, to_string(shape()), size(), count));
  }
}

void Array::check_room(const char* function) const {
  const size_t bytes = static_cast<size_t>(size()) * bytes_of(dtype());
  if (bytes <= host_memory_bytes()) return;
  throw Error(fmt::format("{}: the array of shape {} takes {}, and this machine has {}", function,
                          to_string(shape()), format_bytes(bytes), format_bytes(host_memory_bytes())));
}

void Array::back_with_pages(void* memory, size_t bytes) {
  constexpr size_t part_bytes = size_t{1} << 20;
  constexpr size_t page_bytes = 4096;
  auto* const first = static_cast<std::byte*>(memory);
  if (bytes < 2 * part_bytes || !looks_untouched(first, bytes)) return;
  run_on_copy_threads(bytes / part_bytes, [&](size_t part) {
    touch_pages(first + (part * part_bytes), part_bytes);
    for (size_t at = 0; at < part_bytes; at += page_bytes) first[(part * part_bytes) + at] = {};
  });
}

void Array::read(void* destination) const {
  Runtime::instance().arrays().read(expression_->node, destination);
}

void Array::read_and_release(void* destination) {
  const bool is_last_use = ArrayAccess::is_the_last_use(*this);
  const std::shared_ptr<const Expression> expression = std::move(expression_);
  Runtime::instance().arrays().read(expression->node, destination, is_last_use);
}

Array detail::copy_array(DType dtype, const void* data, size_t count, const Shape& shape) {
  check_count("asarray", count, shape);
  HostCopy copy = HostCopy::of_user(data).duplicate(count * bytes_of(dtype));
  return ArrayAccess::wrap(expression::data(dtype, shape, Storage::on_host(std::move(copy))));
}

Array detail::borrow_array(DType dtype, const void* data, size_t count, const Shape& shape) {
  check_count("borrow", count, shape);
  return ArrayAccess::wrap(expression::data(dtype, shape, Storage::borrowing(data, count * bytes_of(dtype)),
                                            {.is_borrowed = true}));
}

Explanation explain(const Array& array) { return Runtime::instance().arrays().explain(unwrap(array).node); }

void async_eval(std::span<const Array> arrays) {
  std::vector<NodePtr> roots;
  roots.reserve(arrays.size());
  for (const Array& array : arrays) roots.push_back(node_to_evaluate(unwrap(array)));
  Runtime::instance().arrays().begin(std::move(roots));
}

void eval(std::span<const Array> arrays) {
  std::vector<NodePtr> roots;
  roots.reserve(arrays.size());
  for (const Array& array : arrays) roots.push_back(node_to_evaluate(unwrap(array)));
  Runtime::instance().arrays().evaluate(roots);
  for (const NodePtr& root : roots) {
    if (const std::shared_ptr<Storage> storage = root->state().storage) storage->stop_borrowing();
  }
}

}  // namespace shunt
