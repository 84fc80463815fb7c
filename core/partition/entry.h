#pragma once

// A log entry ends with a checksum made by its leader. The checksums of the log and of the links
// are made anew at each hop, and would vouch for bytes that had changed in memory between hops.

#include "core/partition/shell.h"

namespace weir::partition {

inline Bytes seal_entry(const Stamped& entry) {
  constexpr std::size_t kUsualOverheadBytes = 128;
  const auto* write = std::get_if<wire::Write>(&entry.command);
  std::string bytes;
  bytes.reserve(kUsualOverheadBytes + (write != nullptr ? write->command.size() : 0));
  Encoder{bytes}(entry);
  const std::uint32_t crc = crc32c(bytes);
  bytes.resize(bytes.size() + sizeof crc);
  store(&bytes[bytes.size() - sizeof crc], crc);
  return Bytes(std::move(bytes));
}

/// Nothing if this build cannot decode the entry. One that consensus made counts as a `Tick`.
inline std::optional<Stamped> stamped_in(const storage::Entry& entry) {
  return entry.payload.empty() ? Stamped{} : decode<Stamped>(entry.payload);
}

/// An entry that consensus made has no checksum, and nor has one from a log of version 1.
inline bool is_intact(const storage::Entry& entry) {
  constexpr std::size_t kWordBytes = sizeof(std::uint32_t);
  const std::string_view bytes = entry.payload.view();
  if (bytes.size() < kWordBytes) return bytes.empty();
  const std::size_t sealed = kWordBytes + load<std::uint32_t>(bytes.data());
  return bytes.size() == sealed ||
         (bytes.size() == sealed + kWordBytes &&
          load<std::uint32_t>(bytes.data() + sealed) == crc32c(bytes.substr(0, sealed)));
}

}  // namespace weir::partition
