#pragma once

// For a machine that keeps some of its named things at hand, and the others as rows of its table.
// A thing at hand hides its row, which may be out of date.

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/partition/sections.h"
#include "core/storage/table/table.h"
#include "core/wire/tracking.h"

namespace weir::partition {

/// The things at hand from some name on, as a listing shows them.
template <class Item>
struct AtHand {
  std::map<std::string, Item> items;
  /// The first name that was left out.
  std::optional<std::string> next;
};

/// Answers with a `wire::Paged<Item>` of at most `limit` things from the name `from` on, as they
/// are now. `item_of(name, value)` gives a row's item or nothing, and may outlive the machine.
template <class Item>
void list_named(const table::Table& table, const std::string& from, std::size_t limit,
                AtHand<Item> at_hand, auto item_of, Completion<Bytes> done) {
  const table::Range range{key_in(Section::machine, ""), key_in(Section::machine, from), limit,
                           table.sizes().file_bytes};
  table.list(range, [limit, item_of, all = std::move(at_hand),
                     done = std::move(done)](Result<table::Listing> stored) mutable {
    if (!stored) return done(fail(stored.error()));
    // The page ends where either source does.
    if (stored->next) {
      const std::string next = stored->next->substr(1);
      all.next = std::min(all.next.value_or(next), next);
    }
    for (auto& [key, value] : stored->rows) {
      const std::string name = key.substr(1);
      if (std::optional<Item> item = item_of(name, std::move(value)))
        all.items.try_emplace(name, std::move(*item));
    }
    wire::Paged<Item> page{{}, all.next};
    for (auto& [name, item] : all.items) {
      if (all.next && name >= *all.next) break;
      if (page.first.size() == limit) {
        page.second = name;
        break;
      }
      page.first.push_back(std::move(item));
    }
    done(encode(page));
  });
}

}  // namespace weir::partition
