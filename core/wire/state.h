#pragma once

// The commands and queries of a state's partition. The result of each is the program's own bytes.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/archive.h"
#include "weir/state.h"

namespace weir {

void serialize(auto& archive, Fingerprint& fingerprint) {
  archive(fingerprint.name, fingerprint.version, fingerprint.scope, fingerprint.schema);
}

}  // namespace weir

namespace weir::wire {

inline constexpr std::size_t kMaxStateCommandBytes = std::size_t{128} << 10U;

/// Which program a state runs. The catalog decides, and each partition follows in its own log.
struct ProgramBinding {
  /// Grows with each upgrade or retirement.
  std::uint64_t revision = 0;
  Fingerprint current;
  /// The version before an upgrade. Its clients work until it is retired.
  std::optional<Fingerprint> previous;
  void serialize(auto& archive) { archive(revision, current, previous); }
};

/// A command or a query.
struct StateCall {
  std::uint32_t version = 0;
  /// The low half of the hash of the encoded fingerprint.
  std::uint32_t fingerprint = 0;
  Bytes body;
  /// The client named no program, and took these two from a map that may be old by now.
  bool or_later = false;
  void serialize(auto& archive) { archive(version, fingerprint, body, or_later); }
};

inline constexpr std::uint32_t kMaxKeysInAPage = 10'000;

/// Asks for a state's keys that start with `prefix`, from `from` on. Its answer is `ListedKeys`.
struct ListKeys {
  std::string prefix;
  std::string from;
  std::uint32_t limit = kMaxKeysInAPage;
  void serialize(auto& archive) { archive(prefix, from, limit); }
};

struct ListedKeys {
  /// In the order of their bytes. There may be few, or none, though more follow.
  std::vector<std::string> keys;
  /// Every key below this has been listed. Nothing if all have.
  std::optional<std::string> next;
  void serialize(auto& archive) { archive(keys, next); }
};

inline std::uint32_t hash_of(const Fingerprint& fingerprint) {
  return static_cast<std::uint32_t>(hash(encode_string(fingerprint)));
}

}  // namespace weir::wire
