#pragma once

// Who keeps what in a partition's table. A key's first byte names its section.

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/frame.h"
#include "core/base/ids.h"

namespace weir::partition {

enum class Section : char {
  effects = 'e',
  ids = 'i',
  keys = 'k',
  machine = 'm',
  outbox = 'o',
  producers = 'p',
  results = 'r',
  timers = 't'
};

inline std::string key_in(Section section, std::string_view name) {
  return static_cast<char>(section) + std::string(name);
}

inline std::string key_in(Section section, std::uint64_t number) {
  std::string key(1 + sizeof number, static_cast<char>(section));
  store(&key[1], number);
  return key;
}

inline constexpr std::size_t kSortedKeyBytes = 1 + sizeof(std::uint64_t);

/// Keys that sort as their numbers do.
inline std::string sorted_key_in(Section section, std::uint64_t number) {
  return key_in(section, __builtin_bswap64(number));
}

inline std::uint64_t number_in_sorted(std::string_view key) {
  return key.size() < kSortedKeyBytes ? 0 : __builtin_bswap64(load<std::uint64_t>(key.data() + 1));
}

/// The values of ids and of senders start with the time of their last use, by which some expire.
inline constexpr std::size_t kStampBytes = sizeof(std::int64_t);

inline void begin_stamped(std::string& value, PartitionTime time) {
  value.assign(kStampBytes, '\0');
  store<std::int64_t>(value.data(), time.time_since_epoch().count());
}

inline PartitionTime stamp_of(std::string_view value) {
  if (value.size() < kStampBytes) return PartitionTime::min();
  return PartitionTime(Duration(load<std::int64_t>(value.data())));
}

}  // namespace weir::partition
