#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "core/machines/session_store/rows.h"
#include "core/storage/table/table.h"

namespace weir::session_store {

using Filters = std::map<std::string, wire::Terms>;

/// Finds the sessions in the table that subscribe to a topic.
///
/// A filter's *shape* says which of its levels are wildcards. Only the shapes are in memory, and a
/// fleet has few. Each shape gives a topic one filter to look up, whose subscribers are in pages.
class StoredFilters {
 public:
  /// How many filters have each shape.
  using Shapes = std::map<std::string, std::uint64_t>;
  struct Place {
    std::uint32_t page = 0;
    wire::Terms terms;
    void serialize(auto& archive) { archive(page, terms); }
  };
  /// Where one session's filters are.
  using Places = std::map<std::string, Place>;
  using Visitor = std::function<void(SessionNumber, const std::string& filter, const wire::Terms&)>;

  StoredFilters(Shapes& shapes, table::Table& table) : shapes_(shapes), table_(table) {}

  /// Visits fewer while the table's reader waits. The sessions may have changed or ended since.
  /// False, at little cost, if there are more than `most`.
  bool match(std::string_view topic, std::size_t most, const Visitor& visit) const;
  /// Whether these would leave the shapes few enough for each publish to try them all.
  [[nodiscard]] bool has_room_for(const Filters& filters) const;
  /// Looks up what `update` will need, whatever other updates come first in the same entry.
  void fetch(const Places& places, const Filters& filters) const;
  /// Brings a session's places in line with its filters, other than those of queues and groups.
  void update(SessionNumber session, Places& places, const Filters& filters);

 private:
  using Page = std::map<SessionNumber, wire::Terms>;
  struct Head {
    /// Page 0.
    Page first{};
    /// The other pages, and their sizes.
    std::map<std::uint32_t, std::uint32_t> more{};
    /// The latest page to have been begun.
    std::uint32_t open = 0;
    void serialize(auto& archive) { archive(first, more, open); }
  };

  /// Without a page, adds the session to one with room. Without terms, removes it. Gives the page.
  std::uint32_t change(const std::string& filter, SessionNumber session,
                       std::optional<std::uint32_t> page, const wire::Terms* terms);

  Shapes& shapes_;
  table::Table& table_;
};

}  // namespace weir::session_store
