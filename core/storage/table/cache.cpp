#include "core/storage/table/cache.h"

#include <utility>

#include "core/base/assert.h"

namespace weir::table {
namespace {

/// What a page takes beside its bytes.
constexpr std::size_t kPageOverheadBytes = 160;

}  // namespace

void Cache::make_room() {
  while (bytes_ > capacity) {
    // A file without pages takes nothing.
    WEIR_ASSERT(!pages_.empty());
    const Page& page = pages_.front();
    if (std::exchange(page.file->slots_[page.slot].used, false)) {
      pages_.splice(pages_.end(), pages_, pages_.begin());
    } else {
      page.file->remove(page.slot);
    }
  }
}

Cache::File::~File() {
  for (std::uint32_t slot = 0; count_ > 0; ++slot) {
    if (slots_[slot].cached()) remove(slot);
  }
}

void Cache::File::add(std::uint32_t slot, Bytes page) {
  if (find(slot) != nullptr) return;
  if (slot >= slots_.size()) {
    const std::size_t before = slots_.capacity();
    slots_.resize(std::size_t{slot} + 1);
    cache_.bytes_ += (slots_.capacity() - before) * sizeof(Slot);
  }
  ++count_;
  cache_.bytes_ += page.size() + kPageOverheadBytes;
  const auto added = cache_.pages_.insert(cache_.pages_.end(), {std::move(page), this, slot});
  slots_[slot] = {added, added->bytes.data(), static_cast<std::uint32_t>(added->bytes.size())};
  cache_.make_room();
}

void Cache::File::remove(std::uint32_t slot) {
  const Place page = std::exchange(slots_[slot], {}).page;
  cache_.bytes_ -= page->bytes.size() + kPageOverheadBytes;
  cache_.pages_.erase(page);
  if (--count_ > 0) return;
  cache_.bytes_ -= slots_.capacity() * sizeof(Slot);
  slots_ = std::vector<Slot>();
}

}  // namespace weir::table
