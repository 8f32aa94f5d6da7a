// The device process's side of the memory that copies go through.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "plugins/plugin.hpp"

namespace shunt {

/// Memory that the program maps too. A plugin that cannot register it, as none built for the first ABI can,
/// gets a twin from its own `allocate_pinned`, and the bytes are copied between the two.
class SharedStaging {
 public:
  /// Throws a DeviceError.
  SharedStaging(const shunt_plugin& table, shunt_device* device, size_t bytes);
  SharedStaging(const SharedStaging&) = delete;
  SharedStaging& operator=(const SharedStaging&) = delete;
  ~SharedStaging();

  [[nodiscard]] size_t offset_in_file() const { return offset_; }
  [[nodiscard]] bool has_a_twin() const { return twin_ != nullptr; }
  /// What the plugin is to copy from or to.
  [[nodiscard]] char* for_the_plugin() const { return twin_ != nullptr ? twin_ : shared_; }

  /// These take a copy whose host memory is in the twin.
  void copy_to_twin(const shunt_copy& copy) const;
  void copy_from_twin(const shunt_copy& copy) const;

 private:
  void pin();
  void unmap() const;

  const shunt_plugin& table_;
  shunt_device* device_;
  size_t bytes_;
  size_t offset_;
  char* shared_ = nullptr;
  char* twin_ = nullptr;
};

/// The downloads into twins that a queue or an event stands for. The program sees each once an event after it
/// is done.
class PendingDownloads {
 public:
  void add(const std::shared_ptr<SharedStaging>& staging, const shunt_copy& copy);
  void add(const PendingDownloads& others);
  void deliver();

 private:
  struct Download {
    Download(const std::shared_ptr<SharedStaging>& its_staging, const shunt_copy& its_copy)
        : staging(its_staging), copy(its_copy) {}

    std::weak_ptr<SharedStaging> staging;
    shunt_copy copy;
    std::once_flag delivery;
    std::atomic<bool> is_delivered = false;
  };

  void forget_the_delivered();

  std::vector<std::shared_ptr<Download>> downloads_;
};

}  // namespace shunt
