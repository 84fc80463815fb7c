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
  machine = 'm',
  outbox = 'o',
  producers = 'p'
};

inline std::string key_in(Section section, std::string_view name) {
  return static_cast<char>(section) + std::string(name);
}

inline std::string key_in(Section section, std::uint64_t number) {
  std::string key(1 + sizeof number, static_cast<char>(section));
  store(&key[1], number);
  return key;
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
