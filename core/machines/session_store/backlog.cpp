#include "core/machines/session_store/backlog.h"

#include <utility>

#include "core/base/assert.h"

namespace weir::session_store {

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
    } else if (!scans.empty() && !scans.front().cursor && scans.front().next == first) {
      first = scans.front().end;
      scans.pop_front();
    } else {
      return;
    }
  }
}

}  // namespace weir::session_store
