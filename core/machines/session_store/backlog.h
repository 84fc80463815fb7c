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
  void serialize(auto& archive) { archive(next, size, dropped); }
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
  void serialize(auto& archive) { archive(group, serial, terms); }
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
  /// The key at which the next page begins. Nothing once all have been read.
  std::optional<std::string> cursor = std::string();
  void serialize(auto& archive) { archive(filter, terms, version, next, end, cursor); }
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
  /// In the order of their ranges.
  std::deque<Scan> scans{};

  /// Where the serials end that can be sent before a scan has ended.
  [[nodiscard]] wire::Serial end() const { return scans.empty() ? tally.next : scans.front().next; }
  /// Likewise, and no two before it have one packet id.
  [[nodiscard]] wire::Serial window_end() const {
    return std::min(end(), first + wire::kSerialWindow);
  }
  [[nodiscard]] bool holds(wire::Serial serial) const {
    return first <= serial && serial < end() && !finished.contains(serial);
  }
  [[nodiscard]] bool empty() const { return first == tally.next; }
  /// The key of the serial's `Item`, in the backlog of this session.
  [[nodiscard]] std::string key_of(SessionNumber session, wire::Serial serial) const;

  void add_scan(std::string filter, const wire::Terms& terms, wire::SessionStoreVersion version);
  void finish(wire::Serial serial);
  /// Moves `first` past what is finished, and past the scans that have ended.
  void skip_finished();

  void serialize(auto& archive) { archive(tally, first, sent, finished, received, loans, scans); }
};

}  // namespace weir::session_store
