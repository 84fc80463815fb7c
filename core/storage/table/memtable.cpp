#include "core/storage/table/memtable.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/assert.h"

namespace weir::table {
namespace {

std::uint64_t hash_of_row(const Row& row) {
  return hash(row.value.value_or(""), hash(row.key) + (row.value ? 1 : 0));
}

}  // namespace

bool Memtable::Held::intact() const {
  return check == static_cast<std::uint32_t>(hash_of_row(*this));
}

Memtable::Held Memtable::row_at(std::size_t at) const {
  const Head head = head_at(at);
  const std::string_view bytes = std::string_view(arena_).substr(at + sizeof(Head));
  return {{bytes.substr(0, head.key_size),
           head.has_value ? Value(bytes.substr(head.key_size, head.value_size)) : Value()},
          head.check};
}

std::uint32_t Memtable::tag_of(std::string_view key) const {
  return static_cast<std::uint32_t>(hash(key, seed_) >> 32U);
}

std::size_t Memtable::probe(std::string_view key, std::uint32_t tag) const {
  // At least half of the slots are free, so every probe ends.
  WEIR_ASSERT(2 * count_ <= slots_.size() && !slots_.empty());
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = tag & mask;
  while (slots_[at].place != 0 &&
         (slots_[at].tag != tag || row_at(slots_[at].place - 1).key != key)) {
    at = (at + 1) & mask;
  }
  return at;
}

std::optional<Memtable::Held> Memtable::find(std::string_view key) const {
  if (count_ == 0) return std::nullopt;
  const Slot slot = slots_[probe(key, tag_of(key))];
  return slot.place == 0 ? std::nullopt : std::optional(row_at(slot.place - 1));
}

std::uint64_t Memtable::put(const Row& row) {
  if (2 * (count_ + 1) > slots_.size()) grow();
  const std::string_view value = row.value.value_or("");
  const std::uint64_t hashed = hash_of_row(row);
  const Head head{static_cast<std::uint32_t>(row.key.size()),
                  static_cast<std::uint32_t>(value.size()), static_cast<std::uint32_t>(hashed),
                  row.value.has_value()};
  const std::uint32_t tag = tag_of(row.key);
  Slot& slot = slots_[probe(row.key, tag)];
  if (slot.place == 0) {
    ++count_;
  } else if (Head old = head_at(slot.place - 1); old.size() == head.size()) {
    store(&arena_[slot.place - 1], head);
    value.copy(&arena_[slot.place - 1 + sizeof(Head) + row.key.size()], value.size());
    return hashed;
  } else {
    old.live = false;
    store(&arena_[slot.place - 1], old);
    bytes_ -= old.size();
  }
  WEIR_ASSERT(arena_.size() + head.size() < std::numeric_limits<std::uint32_t>::max());
  slot = {static_cast<std::uint32_t>(arena_.size() + 1), tag};
  arena_.append(sizeof(Head), '\0').append(row.key).append(value);
  store(&arena_[slot.place - 1], head);
  bytes_ += head.size();
  if (arena_.size() > 2 * bytes_) compact();
  return hashed;
}

void Memtable::grow() {
  constexpr std::size_t kFewestSlots = 8;
  const std::size_t size = std::max(kFewestSlots, 2 * slots_.size());
  for (const Slot slot : std::exchange(slots_, std::vector<Slot>(size))) {
    if (slot.place == 0) continue;
    std::size_t at = slot.tag & (size - 1);
    while (slots_[at].place != 0) at = (at + 1) & (size - 1);
    slots_[at] = slot;
  }
}

void Memtable::compact() {
  std::string arena;
  arena.reserve(bytes_);
  for (Slot& slot : slots_) {
    if (slot.place == 0) continue;
    const std::size_t at =
        std::exchange(slot.place, static_cast<std::uint32_t>(arena.size() + 1)) - 1;
    arena.append(arena_, at, head_at(at).size());
  }
  WEIR_ASSERT(arena.size() == bytes_);
  arena_.swap(arena);
}

std::vector<Memtable::Held> Memtable::rows() const {
  std::vector<Held> all;
  all.reserve(count_);
  for (std::size_t at = 0; at < arena_.size(); at += head_at(at).size()) {
    if (head_at(at).live) all.push_back(row_at(at));
  }
  return all;
}

std::vector<Memtable::Held> Memtable::sorted(std::string_view prefix, std::string_view from) const {
  std::vector<Held> all = rows();
  std::erase_if(all,
                [&](const Row& row) { return !row.key.starts_with(prefix) || row.key < from; });
  std::ranges::sort(all, {}, &Row::key);
  return all;
}

}  // namespace weir::table
