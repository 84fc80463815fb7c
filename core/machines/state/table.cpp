#include "core/machines/state/table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/assert.h"

namespace weir::state {
namespace {

std::uint64_t hash_of_row(const Table::Row& row) {
  return hash(row.state, hash(row.key, row.version));
}

}  // namespace

bool Table::Row::intact() const { return hash == hash_of_row(*this); }

const Table::Row* Table::find(std::string_view key) const {
  const Slot slot = slots_[probe(key, tag_of(key))];
  return slot.row == 0 ? nullptr : &rows_[slot.row - 1];
}

void Table::put(Row row) {
  // A reducer may have reserved far more than the limits count.
  row.state.shrink_to_fit();
  count(row);
  const std::uint32_t tag = tag_of(row.key);
  Slot& slot = slots_[probe(row.key, tag)];
  if (slot.row != 0) {
    Row& old = rows_[slot.row - 1];
    discount(old);
    // Assigning a short string would keep the long one's buffer.
    old.state.swap(row.state);
    old.version = row.version;
    old.hash = row.hash;
    return;
  }
  rows_.push_back(std::move(row));
  slot = {static_cast<std::uint32_t>(rows_.size()), tag};
  if (rows_.size() * 2 > slots_.size()) reindex();
  // At least half of the slots are free, so every probe ends.
  WEIR_ASSERT(rows_.size() * 2 <= slots_.size());
}

void Table::erase(std::string_view key) {
  const std::size_t slot = probe(key, tag_of(key));
  const std::uint32_t number = slots_[slot].row;
  if (number == 0) return;
  WEIR_ASSERT(number <= rows_.size());
  discount(rows_[number - 1]);
  vacate(slot);
  if (number != rows_.size()) {
    Row& last = rows_.back();
    slots_[probe(last.key, tag_of(last.key))].row = number;
    Row& hole = rows_[number - 1];
    hole.key.swap(last.key);
    hole.state.swap(last.state);
    hole.version = last.version;
    hole.hash = last.hash;
  }
  rows_.pop_back();
  if (rows_.size() * 16 < slots_.size() && slots_.size() > kFewestSlots) {
    rows_.shrink_to_fit();
    reindex();
  }
}

void Table::save(std::string& out) const {
  // Three varints take at most 12 bytes.
  out.reserve(out.size() + bytes_ - rows_.size() * (kRowBytes - 12));
  Encoder encoder(out);
  for (const Row& row : rows_) encoder(row.key, row.state, row.version);
}

bool Table::load(Decoder& decoder) {
  while (!decoder.at_end()) {
    Row& row = rows_.emplace_back();
    decoder(row.key, row.state, row.version);
    count(row);
  }
  reindex();
  return !decoder.failed();
}

std::uint32_t Table::tag_of(std::string_view key) const {
  // Uses the high half, because the keys of one partition share the low bits of their hashes.
  return static_cast<std::uint32_t>(hash(key, seed_) >> 32U);
}

std::size_t Table::probe(std::string_view key, std::uint32_t tag) const {
  WEIR_ASSERT(std::has_single_bit(slots_.size()));
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = tag & mask;
  while (slots_[at].row != 0 && (slots_[at].tag != tag || rows_[slots_[at].row - 1].key != key)) {
    at = (at + 1) & mask;
  }
  return at;
}

void Table::vacate(std::size_t slot) {
  WEIR_ASSERT(slots_[slot].row != 0);
  // Moves back each later slot whose search would otherwise stop at the gap.
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = (slot + 1) & mask; slots_[at].row != 0; at = (at + 1) & mask) {
    if (((at - slots_[at].tag) & mask) < ((at - slot) & mask)) continue;
    slots_[slot] = slots_[at];
    slot = at;
  }
  slots_[slot] = {};
}

void Table::reindex() {
  // A new seed each time, so that a list of keys cannot be made to collide in every table.
  seed_ = sum_;
  slots_ = std::vector<Slot>(std::max(kFewestSlots, std::bit_ceil(rows_.size() * 2 + 1)));
  WEIR_ASSERT(rows_.size() * 2 < slots_.size());
  std::uint32_t number = 0;
  for (const Row& row : rows_) {
    const std::uint32_t tag = tag_of(row.key);
    slots_[probe(row.key, tag)] = {++number, tag};
  }
}

void Table::count(Row& row) {
  bytes_ += bytes_of(row.key, row.state);
  row.hash = hash_of_row(row);
  sum_ += row.hash;
}

void Table::discount(const Row& row) {
  WEIR_ASSERT(bytes_ >= bytes_of(row.key, row.state));
  bytes_ -= bytes_of(row.key, row.state);
  sum_ -= row.hash;
}

}  // namespace weir::state
