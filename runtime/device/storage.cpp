#include "runtime/device/storage.hpp"

#include <algorithm>

#include "runtime/device/device.hpp"
#include "runtime/device/lineage.hpp"
#include "runtime/memory/copy_threads.hpp"

namespace shunt {

HostCopy HostCopy::allocate(size_t bytes) {
  Pool::Block block = allocate_on_host(bytes);
  return {static_cast<std::byte*>(block.get()), {}, std::move(block)};
}

HostCopy HostCopy::of_user(const void* data, Layout layout) {
  return {static_cast<std::byte*>(const_cast<void*>(data)), layout, nullptr};
}

HostCopy HostCopy::duplicate(size_t bytes) const {
  HostCopy own = allocate(bytes);
  copy_in_host_memory(own.data, data, bytes);
  return own;
}

bool Storage::Shards::are_in_place() const {
  return std::ranges::equal(parts, group, [](const std::shared_ptr<Storage>& part, const Device* device) {
    return !device->lost() && part->copy_on(*device);
  });
}

Region Storage::Shards::bytes_of_part(size_t value_bytes, size_t index) const {
  const ShardSpec in_bytes{sharding.inner * static_cast<int64_t>(element_bytes), sharding.extent};
  return in_bytes.region(static_cast<int64_t>(value_bytes), std::ssize(group), static_cast<int64_t>(index));
}

Storage::~Storage() {
  if (lineage_) lineage_->forget_storage();
}

std::shared_ptr<Storage> Storage::on_host(HostCopy copy) {
  auto storage = std::make_shared<Storage>();
  storage->add(std::move(copy));
  return storage;
}

std::shared_ptr<Storage> Storage::borrowing(const void* data, size_t bytes, std::shared_ptr<void> mapping) {
  std::shared_ptr<Storage> storage = on_host(HostCopy::of_user(data));
  const std::span memory(static_cast<const std::byte*>(data), bytes);
  if (!memory.empty()) storage->borrowed_ = std::make_unique<BorrowedMemory>(memory);
  storage->mapping_ = std::move(mapping);
  return storage;
}

bool Storage::is_borrowed() const {
  const std::lock_guard lock(mutex_);
  return borrowed_ != nullptr;
}

void Storage::stop_borrowing() {
  const std::lock_guard lock(mutex_);
  if (!borrowed_) return;
  const Pool::Block block = borrowed_->copy();
  host_ = {static_cast<std::byte*>(block.get()), {}, block};
  borrowed_ = nullptr;
}

void Storage::restore() {
  std::unique_lock lock(mutex_);
  if (!borrowed_ || !borrowed_->is_overwritten()) return;
  lock.unlock();
  stop_borrowing();
}

std::optional<HostCopy> Storage::host_copy() const {
  const std::lock_guard lock(mutex_);
  return host_;
}

std::vector<Storage::DeviceCopy> Storage::device_copies() const {
  const std::lock_guard lock(mutex_);
  return devices_;
}

Pool::Block Storage::copy_on(const Device& device) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(devices_, &device, &DeviceCopy::device);
  return found == devices_.end() ? nullptr : found->block;
}

std::shared_ptr<const Storage::Shards> Storage::shards() const {
  const std::lock_guard lock(mutex_);
  return shards_;
}

std::vector<Device*> Storage::holders() const {
  const std::lock_guard lock(mutex_);
  std::vector<Device*> all = shards_ ? shards_->group : std::vector<Device*>{};
  for (const DeviceCopy& copy : devices_) all.push_back(copy.device);
  return all;
}

void Storage::set(std::shared_ptr<const Shards> shards) {
  const std::lock_guard lock(mutex_);
  shards_.swap(shards);
}

uint64_t Storage::whereabouts() const {
  const std::lock_guard lock(mutex_);
  uint64_t sum = host_ ? 1 : 0;
  for (const DeviceCopy& copy : devices_) sum += reinterpret_cast<uintptr_t>(copy.device);
  if (!shards_) return sum;
  constexpr uint64_t large_prime = 1'000'003;
  for (const std::shared_ptr<Storage>& part : shards_->parts) sum = (sum * large_prime) + part->whereabouts();
  for (const int64_t length : {shards_->sharding.inner, shards_->sharding.extent})
    sum = (sum * large_prime) + static_cast<uint64_t>(length);
  return sum;
}

void Storage::add(HostCopy copy) {
  std::unique_lock lock(mutex_);
  if (host_) return;
  host_ = copy;
  const std::shared_ptr<Lineage> lineage = is_donated_ ? nullptr : lineage_;
  lock.unlock();
  if (lineage) lineage->save(std::move(copy));
}

std::shared_ptr<Lineage> Storage::lineage() const {
  const std::lock_guard lock(mutex_);
  return lineage_;
}

std::shared_ptr<Lineage> Storage::add(std::shared_ptr<Lineage> lineage) {
  const std::lock_guard lock(mutex_);
  if (!lineage_) lineage_ = std::move(lineage);
  return lineage_;
}

void Storage::donate() {
  const std::lock_guard lock(mutex_);
  is_donated_ = true;
  if (lineage_) lineage_->forget_storage();
}

bool Storage::is_read_by_a_replay() const {
  const std::lock_guard lock(mutex_);
  if (lineage_.use_count() <= 1 || !host_) return false;
  const std::optional<HostCopy> saved = lineage_->state().copy;
  return saved && saved->data == host_->data;
}

void Storage::add(DeviceCopy copy) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(devices_, copy.device, &DeviceCopy::device) == devices_.end())
    devices_.push_back(std::move(copy));
}

void Storage::remove_copy_on(const Device& device) {
  const std::lock_guard lock(mutex_);
  std::erase_if(devices_, [&](const DeviceCopy& copy) { return copy.device == &device; });
  upload_account.reset();
}

}  // namespace shunt
