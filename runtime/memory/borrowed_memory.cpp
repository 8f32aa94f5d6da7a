#include "runtime/memory/borrowed_memory.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

#include "runtime/memory/copy_threads.hpp"
#include "runtime/memory/host_memory.hpp"

namespace shunt {
namespace {

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Among ranges of like length, those that reach an address begin shortly before it. So a program may borrow
// very many, and a search looks at few.
struct Borrows {
  struct Key {
    size_t length_class;  ///< the power of two just below its length
    uintptr_t begin;
    uintptr_t identity;

    auto operator<=>(const Key&) const = default;
  };
  static Key key_of(std::span<const std::byte> memory, const BorrowedMemory* borrow) {
    return {std::bit_floor(memory.size()), address_of(memory.data()), address_of(borrow)};
  }

  std::mutex mutex;  ///< also guards what each has saved
  std::map<Key, BorrowedMemory*> all;
};

Borrows& borrows() {
  static auto* const instance = new Borrows;  // static arrays outlive other statics
  return *instance;
}

}  // namespace

BorrowedMemory::BorrowedMemory(std::span<const std::byte> memory) : memory_(memory) {
  const std::lock_guard lock(borrows().mutex);
  borrows().all.emplace(Borrows::key_of(memory_, this), this);
}

BorrowedMemory::~BorrowedMemory() {
  const std::lock_guard lock(borrows().mutex);
  borrows().all.erase(Borrows::key_of(memory_, this));
}

void BorrowedMemory::save_before_writing(std::span<const std::byte> target) {
  const uintptr_t begin = address_of(target.data());
  const uintptr_t end = begin + target.size();
  const std::lock_guard lock(borrows().mutex);
  const auto& all = borrows().all;
  for (auto next = all.begin(); next != all.end();) {
    const size_t length_class = next->first.length_class;
    const auto last = all.lower_bound({length_class, end, 0});
    for (next = all.lower_bound({length_class, begin - std::min(begin, 2 * length_class), 0}); next != last;
         ++next) {
      const auto& [key, borrow] = *next;
      borrow->save(std::max(begin, key.begin) - key.begin, std::min(end - key.begin, borrow->memory_.size()));
    }
    next = all.lower_bound({length_class + 1, 0, 0});
  }
}

// What was saved earlier has been overwritten since, so only the gaps are filled.
void BorrowedMemory::save(size_t begin, size_t end) {
  while (begin < end) {
    const auto after = saved_.upper_bound(begin);
    if (after != saved_.begin()) {
      const auto& [offset, before] = *std::prev(after);
      begin = std::max(begin, offset + before.bytes);
    }
    const size_t gap_end = after == saved_.end() ? end : std::min(end, after->first);
    if (begin >= gap_end) continue;
    Piece piece{gap_end - begin, allocate_on_host(gap_end - begin)};
    copy_in_host_memory(piece.block.get(), &memory_[begin], piece.bytes);
    saved_.emplace(begin, std::move(piece));
    is_overwritten_ = true;
  }
}

Pool::Block BorrowedMemory::copy() const {
  std::unique_lock lock(borrows().mutex);
  const std::map<size_t, Piece> saved = saved_;
  lock.unlock();
  if (!saved.empty() && saved.begin()->second.bytes == memory_.size()) return saved.begin()->second.block;
  Pool::Block whole = allocate_on_host(memory_.size());
  auto* const data = static_cast<std::byte*>(whole.get());
  copy_in_host_memory(data, memory_.data(), memory_.size());
  for (const auto& [offset, piece] : saved)
    copy_in_host_memory(data + offset, piece.block.get(), piece.bytes);
  return whole;
}

}  // namespace shunt
