#pragma once

// What a session store keeps in its partition's table (docs/formats.md).

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/machines/session_store/subscription_index.h"
#include "core/partition/sections.h"
#include "core/storage/table/reader.h"

namespace weir::session_store {

/// The second byte of a row's key.
enum class Part : char {
  away = 'a',     ///< `Timers`: since when the sessions that the operator's expiry covers are away.
  item = 'b',     ///< By session or group, and serial: an `Item`.
  session = 'c',  ///< By `name_of`: a `Session` that is not at hand.
  due = 'd',      ///< `Timers`: sessions' wills and expiries, and retained messages' expiries.
  filter = 'f',   ///< See `StoredFilters`.
  holds = 'k',    ///< By number: a body's `Holds`.
  tally = 'n',    ///< By session: its `StoredTally`.
  page = 'p',     ///< See `StoredFilters`.
  postponed = 'q',  ///< By number: a `PostponedMessage`.
  retained = 'r',   ///< By topic: `Retained`.
  value = 'v',      ///< By topic: the retained `wire::SessionStoreRecord`.
  body = 'y',       ///< By number: a `wire::SessionStoreRecord` that items refer to.
};

inline constexpr std::size_t kPartBytes = 2;

/// Keys sort as their numbers do.
inline void append_number(std::string& key, std::uint64_t number) {
  for (unsigned shift = 64; shift > 0;) key += static_cast<char>(number >> (shift -= 8));
}

inline std::string key_of(Part part, std::string_view name = {}) {
  return std::string{static_cast<char>(partition::Section::machine), static_cast<char>(part)}
      .append(name);
}

inline std::string key_of(Part part, std::uint64_t number) {
  std::string key = key_of(part);
  append_number(key, number);
  return key;
}

inline std::string item_key(SessionNumber owner, wire::Serial serial) {
  std::string key = key_of(Part::item, owner.value);
  append_number(key, serial.value);
  return key;
}

/// A session's name. No string of MQTT holds a zero byte.
inline std::string name_of(std::string_view client, std::string_view user) {
  return std::string(client).append(1, '\0').append(user);
}

/// What all topics that the filter matches start with.
inline std::string_view literal_prefix(std::string_view filter) {
  const std::size_t wildcard = filter.find_first_of("+#");
  // Without its last slash, since "a/#" matches "a".
  const bool rest = wildcard != std::string_view::npos && wildcard > 0 && filter[wildcard] == '#';
  return filter.substr(0, rest ? wildcard - 1 : wildcard);
}

/// Nothing also while the reader waits, and if a salvage has lost the row.
template <class Row>
std::optional<Row> find_row(table::Reader& reader, const std::string& key) {
  table::Lookup found = reader.find(key);
  return found.value ? decode<Row>(Bytes(std::move(*found.value))) : std::nullopt;
}

using BodyNumber = Number<struct BodyNumberTag>;

/// Refers to a topic's retained message, unless that has changed since this version.
struct RetainedAt {
  std::string topic;
  wire::SessionStoreVersion version;
  void serialize(auto& archive) { archive(topic, version); }
};

/// A message in a backlog. It never changes.
struct Item {
  wire::Qos qos = wire::Qos::at_most_once;
  bool retain = false;
  std::vector<std::uint32_t> identifiers{};
  /// A small `wire::SessionStoreRecord`, or where the message is. An offset is in the spool of
  /// version 1.
  std::variant<Bytes, BodyNumber, RetainedAt, Offset> message{};
  void serialize(auto& archive) { archive(qos, retain, identifiers, message); }
};

/// A message that chores have yet to give to its subscribers.
struct PostponedMessage {
  /// An encoded `wire::SessionStoreRecord`.
  Bytes record;
  bool retain = false;
  SessionNumber origin;
  void serialize(auto& archive) { archive(record, retain, origin); }
};

/// How many items refer to a body.
struct Holds {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  void serialize(auto& archive) { archive(count, bytes); }
};

struct Retained {
  wire::SessionStoreVersion version;
  std::uint64_t bytes = 0;
  /// When its rows are deleted.
  std::optional<PartitionTime> due{};
  void serialize(auto& archive) { archive(version, bytes, due); }
};

}  // namespace weir::session_store
