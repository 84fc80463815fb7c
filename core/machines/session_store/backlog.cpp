#include "core/machines/session_store/backlog.h"

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

namespace weir::session_store {

std::uint64_t Backlog::place_of(wire::Serial serial) const {
  const auto later = gaps.lower_bound(serial);
  return serial.value - (later == gaps.begin() ? unused : std::prev(later)->second.unused);
}

wire::Serial Backlog::past_gaps(wire::Serial serial) const {
  const auto later = gaps.upper_bound(serial);
  return later == gaps.begin() ? serial : std::max(serial, std::prev(later)->second.end);
}

wire::Serial Backlog::window_end() const {
  wire::Serial limit = first + wire::kSerialWindow;
  for (auto gap = gaps.begin(); gap != gaps.end() && gap->first < limit; ++gap) {
    limit = limit + (gap->second.end - gap->first);
  }
  return std::min(end(), limit);
}

std::string Backlog::key_of(SessionNumber session, wire::Serial serial) const {
  const auto loan = loans.find(serial);
  return loan == loans.end() ? item_key(session, serial)
                             : item_key(loan->second.group, loan->second.serial);
}

void Backlog::add_scan(std::string filter, const wire::Terms& terms,
                       wire::SessionStoreVersion version) {
  // More than a table can have of retained messages.
  constexpr std::uint64_t kSerialsOfAScan = std::uint64_t{1} << 32U;
  const wire::Serial begin = std::exchange(tally.next, tally.next + kSerialsOfAScan);
  scans.push_back({std::move(filter), terms, version, begin, tally.next});
  retained_end = tally.next;
}

void Backlog::end_first_scan() {
  const Scan& scan = scans.front();
  // Gaps that meet are one.
  const bool extends = !gaps.empty() && gaps.rbegin()->second.end == scan.next;
  const Gap gap{scan.end, scan.end.value - place_of(scan.next)};
  gaps[extends ? gaps.rbegin()->first : scan.next] = gap;
  scans.pop_front();
  skip_finished();
}

void Backlog::finish(wire::Serial serial) {
  WEIR_ASSERT(first <= serial && !finished.contains(serial) && tally.size > 0);
  --tally.size;
  received.erase(serial);
  loans.erase(serial);
  serial == first ? void(++first) : void(finished.insert(serial));
  skip_finished();
}

void Backlog::skip_finished() {
  while (true) {
    if (!finished.empty() && *finished.begin() == first) {
      finished.erase(finished.begin());
      ++first;
    } else if (!gaps.empty() && gaps.begin()->first == first) {
      const Gap gap = gaps.extract(gaps.begin()).mapped();
      first = gap.end;
      unused = gap.unused;
    } else {
      return;
    }
  }
}

}  // namespace weir::session_store
