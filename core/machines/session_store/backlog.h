#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "core/machines/session_store/rows.h"

namespace weir::session_store {

/// All that a new message changes in a backlog.
struct Tally {
  wire::Serial next{};
  /// The messages that are not finished.
  std::uint64_t size = 0;
  /// At the operator's limit.
  std::uint64_t dropped = 0;
  /// The client left before it had all the retained messages of a subscription. Their successors
  /// are kept for it even at QoS 0.
  bool owed_retained = false;
  void serialize(auto& archive) { archive(next, size, dropped, owed_retained); }
};

/// The tally of a session that is not at hand is a row of its own, which is cheap to change.
struct StoredTally {
  Tally tally;
  /// The start of the client's id, for the log.
  std::string client;
  void serialize(auto& archive) { archive(tally, client); }
};

/// A message that a group has given to a member. Its row stays the group's.
struct Loan {
  SessionNumber group;
  wire::Serial serial;
  wire::Terms terms;
  /// The members that take no packet as large.
  std::set<SessionNumber> too_large_for{};
  void serialize(auto& archive) { archive(group, serial, terms, too_large_for); }
};

/// The retained messages that a new subscription is owed. A scan keeps a range of serials, so that
/// later messages wait behind it, and fills that range a page at a time.
struct Scan {
  std::string filter;
  wire::Terms terms;
  /// When the subscription was made.
  wire::SessionStoreVersion version;
  wire::Serial next;
  wire::Serial end;
  /// The key at which the next page begins.
  std::string cursor{};
  void serialize(auto& archive) { archive(filter, terms, version, next, end, cursor); }
};

/// The serials that a scan has left unused.
struct Gap {
  wire::Serial end;
  /// The size of this gap and of all earlier ones.
  std::uint64_t unused = 0;
  void serialize(auto& archive) { archive(end, unused); }
};

/// Which serials of a session are still to be delivered. Each is a loan, or else has an `Item` in
/// the table. A serial is fixed when its message is added, and decides the packet's id.
struct Backlog {
  Tally tally{};
  /// All below this are finished.
  wire::Serial first{};
  /// Those below this may have been sent.
  wire::Serial sent{};
  /// From `first` on.
  std::set<wire::Serial> finished{};
  /// See `wire::Advance::Stage`.
  std::set<wire::Serial> received{};
  std::map<wire::Serial, Loan> loans{};
  /// Those that have not ended, in the order of their ranges.
  std::deque<Scan> scans{};
  /// From `first` on, by where they begin.
  std::map<wire::Serial, Gap> gaps{};
  /// The size of the gaps before `first`.
  std::uint64_t unused = 0;
  /// No item from here on refers to a retained message.
  wire::Serial retained_end{};

  /// Where the serials end that can be sent before a scan has ended.
  [[nodiscard]] wire::Serial end() const { return scans.empty() ? tally.next : scans.front().next; }
  /// Likewise, and no two before it have one packet id.
  [[nodiscard]] wire::Serial window_end() const;
  /// How many serials from `first` to `end` are in no gap.
  [[nodiscard]] std::uint64_t span() const { return place_of(end()) - place_of(first); }
  /// This serial, or the next that is in no gap.
  [[nodiscard]] wire::Serial past_gaps(wire::Serial serial) const;
  [[nodiscard]] bool holds(wire::Serial serial) const {
    return first <= serial && serial < end() && !finished.contains(serial) &&
           past_gaps(serial) == serial;
  }
  [[nodiscard]] bool empty() const { return first == tally.next; }
  [[nodiscard]] wire::PacketId packet_of(wire::Serial serial) const {
    return static_cast<wire::PacketId>(place_of(serial) % wire::kSerialWindow + 1);
  }
  /// The key of the serial's `Item`, in the backlog of this session.
  [[nodiscard]] std::string key_of(SessionNumber session, wire::Serial serial) const;

  void add_scan(std::string filter, const wire::Terms& terms, wire::SessionStoreVersion version);
  void end_first_scan();
  void finish(wire::Serial serial);

  void serialize(auto& archive) {
    archive(tally, first, sent, finished, received, loans, scans, gaps, unused, retained_end);
  }

 private:
  /// How many earlier serials are in no gap. This one is in none.
  [[nodiscard]] std::uint64_t place_of(wire::Serial serial) const;
  /// Moves `first` past what is finished, and past gaps.
  void skip_finished();
};

}  // namespace weir::session_store
