#include "core/storage/table/reader.h"

#include <algorithm>
#include <ranges>

#include "core/base/assert.h"
#include "core/storage/table/table.h"

namespace weir::table {
namespace {

/// The run's file whose range has the key, if there is one.
const Layout* file_of(const Run& run, std::string_view key) {
  const auto file = std::ranges::partition_point(
      run, [key](const Layout& each) { return std::string_view(each.last) < key; });
  return file != run.end() && std::string_view(file->first) <= key ? &*file : nullptr;
}

std::string_view body_of(const Bytes& page) { return page.view().substr(kFrameHeaderBytes); }

}  // namespace

Lookup Reader::find(std::string_view key) {
  Lookup result;
  if (const std::optional<Memtable::Held> row = table_.memtable_.find(key)) {
    if (!row->intact()) table_.on_changed_memory();
    result.value = row->value;
    return result;
  }
  const std::uint64_t key_hash = hash(key);
  // A search of the files takes about as long as writing this much.
  constexpr std::size_t kWorkOfASearch = 256;
  if (this == table_.reader_.get() && !table_.state_.tiers.empty()) table_.work_ += kWorkOfASearch;
  // Goes on past a file that it must wait for, so that the older ones are read meanwhile.
  const auto search = [&](const Run& run) {
    const Layout* file = file_of(run, key);
    return file != nullptr && find_in(*file, key, key_hash, result);
  };
  for (const Tier& tier : std::views::reverse(table_.state_.tiers)) {
    const bool merged = !tier.merging() || key < tier.cursor;
    if (merged ? search(tier.run) : std::any_of(tier.inputs.rbegin(), tier.inputs.rend(), search))
      break;
  }
  if (!result.known) result.value.reset();
  return result;
}

std::vector<bool> Reader::rule_out(std::span<const std::string_view> keys) const {
  std::vector<bool> absent(keys.size());
  std::vector<std::uint64_t> hashes(keys.size());
  std::vector<std::uint32_t> order(keys.size());
  for (std::uint32_t place = 0; place < keys.size(); ++place) {
    absent[place] = !table_.memtable_.find(keys[place]);
    hashes[place] = hash(keys[place]);
    order[place] = place;
  }
  std::ranges::sort(order, {}, [keys](std::uint32_t place) { return keys[place]; });
  std::vector<std::pair<std::uint32_t, const char*>> lines;
  // Asks a merge's inputs and its output alike, which can only rule out less.
  const auto ask = [&](const Run& run) {
    lines.clear();
    for (auto next = order.begin(); next != order.end();) {
      const auto file = std::ranges::partition_point(
          run, [&](const Layout& each) { return std::string_view(each.last) < keys[*next]; });
      if (file == run.end()) break;
      next = std::partition_point(next, order.end(),
                                  [&](std::uint32_t place) { return keys[place] < file->first; });
      const auto end = std::partition_point(
          next, order.end(), [&](std::uint32_t place) { return keys[place] <= file->last; });
      Cache::File& cached = table_.cached_.at(file->number);
      for (; next != end; ++next) {
        const std::string_view filter = cached.view(file->filter_page_of(hashes[*next]));
        if (filter.empty()) {
          absent[*next] = false;
        } else {
          lines.emplace_back(*next, file->filter_line(filter, hashes[*next]));
        }
      }
    }
    constexpr std::size_t kAhead = 16;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const char* later = lines[std::min(i + kAhead, lines.size() - 1)].second;
      __builtin_prefetch(later);
      __builtin_prefetch(later + kFilterLineBytes - 1);
      if (may_hold(lines[i].second, hashes[lines[i].first])) absent[lines[i].first] = false;
    }
  };
  for (const Tier& tier : table_.state_.tiers) {
    ask(tier.run);
    std::ranges::for_each(tier.inputs, ask);
  }
  return absent;
}

bool Reader::find_in(const Layout& file, std::string_view key, std::uint64_t key_hash,
                     Lookup& result) {
  const auto unknown = [&result] { return result.known = false; };
  const Bytes* filter = page(file, file.filter_page(file.filter_page_of(key_hash)));
  if (filter == nullptr) return unknown();
  if (!may_hold(file.filter_line(filter->view(), key_hash), key_hash)) return false;
  const Bytes* index = page(file, file.index());
  if (index == nullptr) return unknown();
  const std::optional<Extent> extent = file.block_of(body_of(*index), key);
  if (!extent) reject(file, file.index());
  const Bytes* block = extent ? page(file, *extent) : nullptr;
  if (block == nullptr) return unknown();
  if (!page_intact(block->view(), table_.files_.salt(file.number), extent->at)) {
    table_.on_changed_memory();
  }
  bool found = false;
  const bool decoded = for_each_row(block->slice(kFrameHeaderBytes), [&](const Row& row) {
    found = row.key == key;
    if (found) result.value = row.value;
    return row.key < key;
  });
  if (decoded) return found;
  reject(file, *extent);
  return unknown();
}

const Bytes* Reader::page(const Layout& file, Extent extent) {
  if (const Bytes* cached = table_.cached_.at(file.number).find(extent.slot)) return cached;
  const auto [held, added] = held_.try_emplace({file.number, extent.slot});
  if (added) read(file.number, extent);
  return held->second.empty() ? nullptr : &held->second;
}

void Reader::read(std::uint64_t file, Extent extent) {
  ++reading_;
  bytes_ += extent.size;
  ++table_.memory_.pages_read;
  table_.tracer_.probe(Probe::table_page_read);
  table_.files_.read(
      file, extent.at, extent.size,
      [this, self = shared_from_this(), file, extent](Result<Bytes> page) {
        if (page && !page_intact(page->view(), table_.files_.salt(file), extent.at)) {
          page = fail(table_.files_.damaged(file, extent.at));
        }
        if (page) {
          held_[{file, extent.slot}] = *page;
          const auto cached = table_.cached_.find(file);
          if (cached != table_.cached_.end()) cached->second.add(extent.slot, *page);
        } else {
          held_.erase({file, extent.slot});
          failure_ = page.error();
        }
        on_read();
      });
}

void Reader::reject(const Layout& file, Extent extent) {
  failure_ = table_.files_.damaged(file.number, extent.at);
  read(file.number, extent);
}

void Reader::on_read() {
  WEIR_ASSERT(reading_ > 0);
  if (--reading_ == 0) loaded_(*this, std::exchange(failure_, std::nullopt));
}

void Reader::clear() {
  if (waits()) return;
  held_.clear();
  bytes_ = 0;
}

}  // namespace weir::table
