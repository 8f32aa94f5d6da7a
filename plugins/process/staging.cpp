#include "plugins/process/staging.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <utility>

#include "plugins/process/channel.hpp"

namespace shunt {
namespace {

/// Any size of page divides it.
size_t in_whole_huge_pages(size_t bytes) {
  constexpr size_t page_bytes = size_t{2} << 20;
  return (bytes + page_bytes - 1) / page_bytes * page_bytes;
}

size_t next_offset_for(size_t bytes) {
  static std::atomic<size_t> end = in_whole_huge_pages(sizeof(Channel));
  return end.fetch_add(in_whole_huge_pages(bytes));
}

void copy_rows(char* to, const char* from, const shunt_copy& copy) {
  for (uint64_t row = 0; row < copy.rows; ++row)
    std::memcpy(to + (row * copy.host_pitch), from + (row * copy.host_pitch), copy.row_bytes);
}

}  // namespace

SharedStaging::SharedStaging(const shunt_plugin& table, shunt_device* device, size_t bytes)
    : table_(table), device_(device), bytes_(bytes), offset_(next_offset_for(bytes)) {
  // Pages that could not be had later would cost the program a SIGBUS.
  const auto offset = static_cast<off_t>(offset_);
  void* memory = fallocate(channel_descriptor, 0, offset, static_cast<off_t>(bytes)) == 0
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, channel_descriptor, offset)
                     : MAP_FAILED;
  if (memory == MAP_FAILED)
    throw DeviceError(SHUNT_OUT_OF_MEMORY, "the host has no memory for its transfers");
  shared_ = static_cast<char*>(memory);
  try {
    pin();
  } catch (const DeviceError&) {
    unmap();
    throw;
  }
}

void SharedStaging::pin() {
  if (table_.allocate_pinned == nullptr) return;
  int32_t is_registered = 0;
  if (table_.register_pinned != nullptr)
    call_checked(table_.register_pinned, device_, static_cast<void*>(shared_), bytes_, &is_registered);
  if (is_registered != 0) return;
  void* own = nullptr;
  call_checked(table_.allocate_pinned, device_, bytes_, &own);
  twin_ = static_cast<char*>(own);
}

SharedStaging::~SharedStaging() {
  if (twin_ != nullptr) {
    table_.release_pinned(device_, twin_);
  } else if (table_.allocate_pinned != nullptr) {
    table_.unregister_pinned(device_, shared_);
  }
  unmap();
}

void SharedStaging::unmap() const {
  munmap(shared_, bytes_);
  fallocate(channel_descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset_),
            static_cast<off_t>(bytes_));
}

void SharedStaging::copy_to_twin(const shunt_copy& copy) const {
  auto* in_twin = static_cast<char*>(copy.host);
  copy_rows(in_twin, shared_ + (in_twin - twin_), copy);
}

void SharedStaging::copy_from_twin(const shunt_copy& copy) const {
  const auto* in_twin = static_cast<const char*>(copy.host);
  copy_rows(shared_ + (in_twin - twin_), in_twin, copy);
}

void PendingDownloads::forget_the_delivered() {
  std::erase_if(downloads_, [](const auto& each) -> bool { return each->is_delivered; });
}

void PendingDownloads::add(const std::shared_ptr<SharedStaging>& staging, const shunt_copy& copy) {
  forget_the_delivered();
  downloads_.push_back(std::make_shared<Download>(staging, copy));
}

void PendingDownloads::add(const PendingDownloads& others) {
  downloads_.insert(downloads_.end(), others.downloads_.begin(), others.downloads_.end());
  forget_the_delivered();
}

void PendingDownloads::deliver() {
  for (const std::shared_ptr<Download>& each : std::exchange(downloads_, {})) {
    std::call_once(each->delivery, [&] {
      if (const std::shared_ptr<SharedStaging> staging = each->staging.lock())
        staging->copy_from_twin(each->copy);
      each->is_delivered = true;
    });
  }
}

}  // namespace shunt
