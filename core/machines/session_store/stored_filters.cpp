#include "core/machines/session_store/stored_filters.h"

#include <algorithm>
#include <set>
#include <vector>

#include "core/base/assert.h"

namespace weir::session_store {
namespace {

constexpr std::size_t kMaxShapes = 256;
constexpr std::uint32_t kSubscribersInAPage = 64;

std::vector<std::string_view> levels_of(std::string_view text) {
  std::vector<std::string_view> levels;
  for (std::size_t slash = 0; slash != std::string_view::npos; text.remove_prefix(slash + 1)) {
    slash = text.find('/');
    levels.push_back(text.substr(0, slash));
  }
  return levels;
}

/// A letter for each level: its wildcard, or else 'x'.
std::string shape_of(std::string_view filter) {
  std::string shape;
  for (const std::string_view level : levels_of(filter)) {
    shape += level == "+" || level == "#" ? level.front() : 'x';
  }
  return shape;
}

/// The one filter of this shape that matches a topic of these levels, if there is one.
std::optional<std::string> filter_of(std::string_view shape,
                                     const std::vector<std::string_view>& levels) {
  const bool fits =
      shape.back() == '#' ? levels.size() + 1 >= shape.size() : levels.size() == shape.size();
  if (!fits || (shape.front() != 'x' && levels.front().starts_with('$'))) return std::nullopt;
  std::string filter;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i > 0) filter += '/';
    filter += shape[i] == 'x' ? levels[i] : shape.substr(i, 1);
  }
  return filter;
}

std::string page_key(std::uint32_t page, std::string_view filter) {
  return key_of(Part::page, page).append(filter);
}

bool is_stored_as(const StoredFilters::Places& places, const Filters::value_type& filter) {
  const auto place = places.find(filter.first);
  return wire::topic_filter_of(filter.first) != filter.first ||
         (place != places.end() && place->second.terms == filter.second);
}

}  // namespace

bool StoredFilters::match(std::string_view topic, std::size_t most, const Visitor& visit) const {
  if (shapes_.empty()) return true;
  std::size_t matched = 0;
  const std::vector<std::string_view> levels = levels_of(topic);
  for (const auto& [shape, count] : shapes_) {
    const std::optional<std::string> filter = filter_of(shape, levels);
    const auto head =
        filter ? find_row<Head>(table_.reader(), key_of(Part::filter, *filter)) : std::nullopt;
    if (!head) continue;
    matched += head->first.size();
    for (const auto& [number, size] : head->more) matched += size;
    if (matched > most) return false;
    for (const auto& [session, terms] : head->first) visit(session, *filter, terms);
    for (const auto& [number, size] : head->more) {
      const Page page = find_row<Page>(table_.reader(), page_key(number, *filter)).value_or(Page());
      for (const auto& [session, terms] : page) visit(session, *filter, terms);
    }
  }
  return true;
}

bool StoredFilters::has_room_for(const Filters& filters) const {
  std::set<std::string> added;
  for (const auto& [filter, terms] : filters) {
    if (wire::topic_filter_of(filter) != filter) continue;
    if (std::string shape = shape_of(filter); !shapes_.contains(shape)) added.insert(shape);
  }
  // One session may take half of what is left.
  return shapes_.size() + 2 * added.size() <= kMaxShapes + 1;
}

void StoredFilters::fetch(const Places& places, const Filters& filters) const {
  const auto look_up = [&](const std::string& filter) {
    const auto head = find_row<Head>(table_.reader(), key_of(Part::filter, filter));
    if (head && head->open != 0) table_.reader().find(page_key(head->open, filter));
    if (const auto place = places.find(filter); place != places.end() && place->second.page != 0) {
      table_.reader().find(page_key(place->second.page, filter));
    }
  };
  for (const auto& [filter, place] : places) {
    if (!filters.contains(filter)) look_up(filter);
  }
  for (const auto& filter : filters) {
    if (!is_stored_as(places, filter)) look_up(filter.first);
  }
}

void StoredFilters::update(SessionNumber session, Places& places, const Filters& filters) {
  std::erase_if(places, [&](const auto& each) {
    if (filters.contains(each.first)) return false;
    change(each.first, session, each.second.page, nullptr);
    return true;
  });
  for (const auto& each : filters) {
    if (is_stored_as(places, each)) continue;
    const auto& [filter, terms] = each;
    const auto known = places.find(filter);
    const auto page = known != places.end() ? std::optional(known->second.page) : std::nullopt;
    places[filter] = {change(filter, session, page, &terms), terms};
  }
}

std::uint32_t StoredFilters::change(const std::string& filter, SessionNumber session,
                                    std::optional<std::uint32_t> page, const wire::Terms* terms) {
  const std::string key = key_of(Part::filter, filter);
  const std::optional<Head> before = find_row<Head>(table_.reader(), key);
  Head head = before.value_or(Head());
  if (!page) {
    const auto open = head.more.find(head.open);
    const bool open_has_room = open != head.more.end() && open->second < kSubscribersInAPage;
    page = head.first.size() < kSubscribersInAPage ? 0 : open_has_room ? head.open : ++head.open;
  }
  Page other;
  if (head.more.contains(*page)) {
    other = find_row<Page>(table_.reader(), page_key(*page, filter)).value_or(Page());
  }
  WEIR_ASSERT(!table_.waits());
  Page& changed = *page == 0 ? head.first : other;
  terms != nullptr ? void(changed[session] = *terms) : void(changed.erase(session));
  if (*page != 0 && other.empty()) {
    head.more.erase(*page);
    table_.erase(page_key(*page, filter));
  } else if (*page != 0) {
    head.more[*page] = static_cast<std::uint32_t>(other.size());
    table_.put(page_key(*page, filter), encode_string(other));
  }
  const bool stays = !head.first.empty() || !head.more.empty();
  stays ? table_.put(key, encode_string(head)) : table_.erase(key);
  if (stays && !before) ++shapes_[shape_of(filter)];
  if (!stays && before) {
    const auto shape = shapes_.find(shape_of(filter));
    if (shape != shapes_.end() && --shape->second == 0) shapes_.erase(shape);
  }
  return *page;
}

}  // namespace weir::session_store
